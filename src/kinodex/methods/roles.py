"""A parsed sentence as HANet's role graph: its verbs, their arguments, and the part that each plays."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_WORDS, MOST_VERBS, MOST_ARGUMENTS = 30, 4, 6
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


class Node(NamedTuple):
    role: str
    words: tuple[int, ...]


class Graph(NamedTuple):
    verbs: list[Node]
    arguments: list[Node]
    links: list[tuple[int, int]]
    """Pairs of a verb and one of its arguments."""


def role_graph(sentence: Any) -> Graph:
    """From spaCy's dependencies. Where they give no verb an argument, noun chunks and bare verbs serve."""
    tagged = [
        word for word in sentence[:MOST_WORDS] if word.pos_ == "VERB" or (word.pos_, word.dep_) == ("AUX", "ROOT")
    ]
    graph = Graph([], [], [])
    for verb in tagged:
        arguments = [node for node in _arguments(verb) if node.words]
        if arguments and len(graph.verbs) < MOST_VERBS:
            for node in arguments:
                if node not in graph.arguments and len(graph.arguments) < MOST_ARGUMENTS:
                    graph.arguments.append(node)
                if node in graph.arguments:
                    graph.links.append((len(graph.verbs), graph.arguments.index(node)))
            graph.verbs.append(Node("V", (verb.i,)))
    if graph.verbs:
        return graph
    chunks = list(sentence.noun_chunks) or [[word] for word in sentence if word.pos_ in ("NOUN", "PROPN")]
    nouns = [node for chunk in chunks if (node := _node("NOUN", chunk)).words]
    return Graph([Node("V", (verb.i,)) for verb in tagged[:MOST_VERBS]], nouns[:MOST_ARGUMENTS], [])


def concepts_in(sentence: Any) -> tuple[set[str], set[str]]:
    """The lemmas of its verbs, and of its nouns."""
    words = [word for word in sentence if word.is_alpha and not word.is_stop]
    return {w.lemma_ for w in words if w.pos_ == "VERB"}, {w.lemma_ for w in words if w.pos_ in ("NOUN", "PROPN")}


def graph_arrays(sentence: Any, vocabulary: Mapping[str, int]) -> list[NDArray[Any]]:
    """Word ids [30], their mask [30], each node's words [10, 30], its role [10], and who hears whom [11, 11].

    Four verbs come before six arguments, and in the last array the sentence comes before them all.
    """
    graph, parts = role_graph(sentence), MOST_VERBS + MOST_ARGUMENTS
    known = [vocabulary.get(word.text, UNKNOWN_WORD) for word in sentence[:MOST_WORDS]] or [UNKNOWN_WORD]
    ids, roles = np.zeros(MOST_WORDS, np.int64), np.zeros(parts, np.int64)
    ids[: len(known)] = known
    spans, hears = np.zeros((parts, MOST_WORDS), np.float32), np.zeros((parts + 1, parts + 1), np.float32)
    for place, node in [*enumerate(graph.verbs), *enumerate(graph.arguments, MOST_VERBS)]:
        spans[place, list(node.words)], roles[place] = 1, ROLES.index(node.role)
    hears[1 : 1 + len(graph.verbs), 0] = 1
    for verb, argument in graph.links:
        hears[1 + verb, 1 + MOST_VERBS + argument] = hears[1 + MOST_VERBS + argument, 1 + verb] = 1
    return [ids, (np.arange(MOST_WORDS) < len(known)).astype(np.float32), spans, roles, hears]


def _arguments(verb: Any) -> Iterator[Node]:
    for child in verb.children:
        if child.dep_ == "prep":
            yield _node(_BY_PREPOSITION.get(child.text, "ARGM-LOC"), child.subtree)
        elif child.tag_ == "MD":
            yield _node("ARGM-MOD", [child])
        elif child.dep_ in _BY_DEPENDENCY:
            yield _node(_BY_DEPENDENCY[child.dep_], child.subtree)
    if not any(child.dep_.startswith("nsubj") for child in verb.children):
        if verb.dep_ in ("acl", "relcl", "amod"):
            # "A man riding a horse", and "a horse ridden by a man".
            noun = [word for word in verb.head.subtree if word.i <= verb.head.i and word != verb]
            yield _node("ARG1" if verb.tag_ == "VBN" else "ARG0", noun)
        elif verb.dep_ in ("conj", "xcomp", "advcl"):
            yield from (node for node in _arguments(verb.head) if node.role == "ARG0")


def _node(role: str, words: Any) -> Node:
    return Node(role, tuple(word.i for word in words if word.i < MOST_WORDS))
