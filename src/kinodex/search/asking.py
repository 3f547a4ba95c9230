"""From all that a user gives, in words, pictures and filters, to one query."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kinodex.arrays import Floats
from kinodex.models.model import Model
from kinodex.search.background import Background
from kinodex.search.conditions import Conditions
from kinodex.search.implied import STAND_IN, Implied, implied_by, people_called
from kinodex.search.meaning import asks_for_speech
from kinodex.search.query import Query, text_query, unwanted_of
from kinodex.search.words import quoted_in


def query_for(
    model: Model,
    background: Background,
    names: Mapping[str, int],
    *,
    label: str,
    text: str | None,
    picture: Floats | None,
    then: Sequence[str],
    without: Sequence[str],
    required: Conditions,
) -> Query:
    """`names` are those of the people whom the library knows."""
    absent = people_called(without, names)
    unwanted = [each for each in without if each not in absent]
    required |= Conditions(absent=frozenset(absent.values()))
    implied = Implied(Conditions(), None) if text is None else implied_by(text, names)
    subject = implied.subject or (STAND_IN if then else None)
    if subject is None and picture is not None:
        query = Query(label=label, unwanted=unwanted_of(model, background, unwanted))
    else:
        sentence = subject or _ordering(required | implied.conditions)
        query = text_query(model, background, sentence, then=then, without=unwanted)
    query = replace(
        query, label=label, text=text, picture=picture, required=required, lists_all=subject is None and picture is None
    )
    return _with_implied(query, implied)


def _with_implied(query: Query, implied: Implied) -> Query:
    """Beside a subject, camera words are only a preference: a move is judged less surely than a subject is."""
    conditions = implied.conditions
    people = Conditions(people=conditions.people, absent=conditions.absent)
    if implied.subject is None:
        return replace(query, shown=conditions)
    if quoted_in(implied.subject):
        return replace(query, required=query.required | conditions)
    told = implied.subject.replace(STAND_IN, "someone", 1)
    if people and asks_for_speech(told):
        return replace(query, text=told, required=query.required | people)
    return replace(query, shown=people, preferred=Conditions(camera=conditions.camera, shot=conditions.shot))


def _ordering(conditions: Conditions) -> str:
    """With no subject, the plainest examples come first."""
    return f"a {conditions.shot} shot" if conditions.shot else "a video"
