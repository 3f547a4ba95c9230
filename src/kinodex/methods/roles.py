"""A parsed sentence as HANet's role graph: its verbs, their arguments, and the part that each plays."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_WORDS = 30
MOST_VERBS = 4
MOST_ARGUMENTS = 6
_MODIFIERS = "LOC MNR TMP DIR ADV PRP PRD COM MOD".split()
ROLES = ["V", *(f"ARG{number}" for number in range(5)), "NOUN", *(f"ARGM-{kind}" for kind in _MODIFIERS)]
UNKNOWN_WORD = 0

_BY_DEPENDENCY = {
    "nsubj": "ARG0",
    "agent": "ARG0",
    "nsubjpass": "ARG1",
    "dobj": "ARG1",
    "ccomp": "ARG1",
    "xcomp": "ARG1",
    "dative": "ARG2",
    "attr": "ARG2",
    "acomp": "ARG2",
    "oprd": "ARGM-PRD",
    "advmod": "ARGM-MNR",
    "npadvmod": "ARGM-TMP",
    "advcl": "ARGM-ADV",
}
_BY_PREPOSITION = {
    preposition: role
    for role, prepositions in {
        "ARG1": "about of",
        "ARG3": "from off out",
        "ARG4": "to into onto",
        "ARGM-DIR": "toward towards through across along down up past over",
        "ARGM-TMP": "during after before until while",
        "ARGM-PRP": "for",
        "ARGM-COM": "with",
        "ARGM-MNR": "like by as",
    }.items()
    for preposition in prepositions.split()
}


class Phrase(NamedTuple):
    role: str
    words: tuple[int, ...]


class RoleGraph(NamedTuple):
    verbs: list[Phrase]
    arguments: list[Phrase]
    links: list[tuple[int, int]]
    """Pairs of a verb and one of its arguments."""


def role_graph(sentence: Any) -> RoleGraph:
    """From spaCy's dependencies. Where they give no verb an argument, noun chunks and bare verbs serve."""
    tagged = [
        word for word in sentence[:MOST_WORDS] if word.pos_ == "VERB" or (word.pos_, word.dep_) == ("AUX", "ROOT")
    ]
    graph = RoleGraph(verbs=[], arguments=[], links=[])
    for verb in tagged:
        arguments = [phrase for phrase in _arguments(verb) if phrase.words]
        if not arguments or len(graph.verbs) == MOST_VERBS:
            continue
        for phrase in arguments:
            if phrase not in graph.arguments and len(graph.arguments) < MOST_ARGUMENTS:
                graph.arguments.append(phrase)
            if phrase in graph.arguments:
                graph.links.append((len(graph.verbs), graph.arguments.index(phrase)))
        graph.verbs.append(Phrase("V", (verb.i,)))
    if graph.verbs:
        return graph
    chunks = list(sentence.noun_chunks) or [[word] for word in sentence if word.pos_ in ("NOUN", "PROPN")]
    nouns = [_phrase("NOUN", chunk) for chunk in chunks]
    return RoleGraph(
        verbs=[Phrase("V", (verb.i,)) for verb in tagged[:MOST_VERBS]],
        arguments=[noun for noun in nouns if noun.words][:MOST_ARGUMENTS],
        links=[],
    )


def concepts_in(sentence: Any) -> tuple[set[str], set[str]]:
    """The lemmas of its verbs, and of its nouns."""
    words = [word for word in sentence if word.is_alpha and not word.is_stop]
    verbs = {word.lemma_ for word in words if word.pos_ == "VERB"}
    nouns = {word.lemma_ for word in words if word.pos_ in ("NOUN", "PROPN")}
    return verbs, nouns


def graph_arrays(sentence: Any, vocabulary: Mapping[str, int]) -> list[NDArray[Any]]:
    """Word ids [30], their mask [30], each node's words [10, 30], its role [10], and who hears whom [11, 11].

    Four verbs come before six arguments, and in the last array the sentence comes before them all.
    """
    graph = role_graph(sentence)
    known = [vocabulary.get(word.text, UNKNOWN_WORD) for word in sentence[:MOST_WORDS]] or [UNKNOWN_WORD]
    ids = np.zeros(MOST_WORDS, np.int64)
    ids[: len(known)] = known
    mask = (np.arange(MOST_WORDS) < len(known)).astype(np.float32)
    parts = MOST_VERBS + MOST_ARGUMENTS
    spans = np.zeros((parts, MOST_WORDS), np.float32)
    roles = np.zeros(parts, np.int64)
    for place, phrase in [*enumerate(graph.verbs), *enumerate(graph.arguments, MOST_VERBS)]:
        spans[place, list(phrase.words)] = 1
        roles[place] = ROLES.index(phrase.role)
    hears = np.zeros((parts + 1, parts + 1), np.float32)
    hears[1 : 1 + len(graph.verbs), 0] = 1
    for verb, argument in graph.links:
        hears[1 + verb, 1 + MOST_VERBS + argument] = 1
        hears[1 + MOST_VERBS + argument, 1 + verb] = 1
    return [ids, mask, spans, roles, hears]


def _arguments(verb: Any) -> Iterator[Phrase]:
    for child in verb.children:
        if child.dep_ == "prep":
            yield _phrase(_BY_PREPOSITION.get(child.text, "ARGM-LOC"), child.subtree)
        elif child.tag_ == "MD":
            yield _phrase("ARGM-MOD", [child])
        elif child.dep_ in _BY_DEPENDENCY:
            yield _phrase(_BY_DEPENDENCY[child.dep_], child.subtree)
    if not any(child.dep_.startswith("nsubj") for child in verb.children):
        if verb.dep_ in ("acl", "relcl", "amod"):
            # "A man riding a horse", and "a horse ridden by a man".
            noun = [word for word in verb.head.subtree if word.i <= verb.head.i and word != verb]
            yield _phrase("ARG1" if verb.tag_ == "VBN" else "ARG0", noun)
        elif verb.dep_ in ("conj", "xcomp", "advcl"):
            yield from (phrase for phrase in _arguments(verb.head) if phrase.role == "ARG0")


def _phrase(role: str, words: Any) -> Phrase:
    return Phrase(role, tuple(word.i for word in words if word.i < MOST_WORDS))
