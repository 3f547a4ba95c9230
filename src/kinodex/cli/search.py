"""`kinodex search`."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import typer

from kinodex.cli.index import index_first
from kinodex.cli.lists import read_list
from kinodex.cli.options import Context, JsonOption, LibraryOption, PathsArgument, begin
from kinodex.cli.output import print_json, say, show, show_other_files
from kinodex.errors import KinodexError
from kinodex.export.formats import ENDINGS, check_target
from kinodex.files import storage
from kinodex.files.storage import absolute
from kinodex.library import Library
from kinodex.library.searching import MAX_HITS, checked_texts, hit_count
from kinodex.media.camera_moves import Camera
from kinodex.search import filters, phrasing
from kinodex.search.hits import Explanation, Hit, ShotSize
from kinodex.search.implied import implied_by
from kinodex.search.query import check_text
from kinodex.search.words import quoted_in
from kinodex.text import clock, counted

_EXPLAINED_FRAMES = 3
_EXPLAINED_TERMS = 5
_REFINING = "Refining"
_FILTERS = "Filters"
_EXPORT = "Export"


def _option(metavar: str, description: str, panel: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, description=description, rich_help_panel=panel)


def search(
    context: Context,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", description="What to find, in any language.")] = None,
    paths: PathsArgument = None,
    image: Annotated[str | None, _option("FILE", "Find what looks like this picture.")] = None,
    clip: Annotated[str | None, _option("FILE", "Find what looks like this video.")] = None,
    like: Annotated[int | None, _option("ID", "Find more like the hit with this id.")] = None,
    queries: Annotated[str | None, _option("FILE", "Search for each line of this file.")] = None,
    by: Annotated[Literal["moment", "video"], typer.Option(description="What to rank.")] = "moment",
    k: Annotated[
        int | None, typer.Option("-k", metavar="N", ge=1, le=MAX_HITS, description="How many hits; 10 unless given.")
    ] = None,
    every: Annotated[bool, typer.Option("--all", description="Give every match, and their count.")] = False,
    explain: Annotated[
        bool, typer.Option("--explain", description="Show which frames and words made each hit match.")
    ] = False,
    then: Annotated[list[str] | None, _option("TEXT", "What must come next. It may be repeated.", _REFINING)] = None,
    without: Annotated[
        list[str] | None,
        typer.Option("--not", metavar="TEXT", description="What hits must not show.", rich_help_panel=_REFINING),
    ] = None,
    right: Annotated[list[int] | None, _option("ID", "An earlier hit that is what you mean.", _REFINING)] = None,
    wrong: Annotated[list[int] | None, _option("ID", "An earlier hit that is not.", _REFINING)] = None,
    person: Annotated[list[str] | None, _option("NAME", "Who must be seen. It may be repeated.", _FILTERS)] = None,
    camera: Annotated[
        Camera | None, typer.Option(description="How the camera moves.", case_sensitive=False, rich_help_panel=_FILTERS)
    ] = None,
    shot: Annotated[
        ShotSize | None,
        typer.Option(description="How large the subject is.", case_sensitive=False, rich_help_panel=_FILTERS),
    ] = None,
    since: Annotated[str | None, _option("DATE", "Recorded then or later.", _FILTERS)] = None,
    until: Annotated[str | None, _option("DATE", "Recorded then or earlier.", _FILTERS)] = None,
    min_duration: Annotated[str | None, _option("TIME", "Videos this long or longer.", _FILTERS)] = None,
    max_duration: Annotated[str | None, _option("TIME", "Videos this long or shorter.", _FILTERS)] = None,
    export: Annotated[str | None, _option("FILE_OR_FOLDER", f"Clips into a folder; or {ENDINGS}.", _EXPORT)] = None,
    handles: Annotated[
        float, typer.Option(ge=0, metavar="SECONDS", description="Added at each end of a hit.", rich_help_panel=_EXPORT)
    ] = 0,
    alternatives: Annotated[
        bool,
        typer.Option(
            "--alternatives",
            description="Put each query's next best hits on a timeline's higher tracks.",
            rich_help_panel=_EXPORT,
        ),
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", description="Replace the export if it exists.", rich_help_panel=_EXPORT)
    ] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the moments that match a sentence, picture or clip. With a PATH, index what is new there, and search it.

    Example: kinodex search "a dog catches a frisbee" ~/Videos --export selects.xml
    """
    paths = paths or []
    has_example = bool(image or clip or right) or like is not None
    has_filter = bool(person or camera or shot)
    if text and (queries or ((has_example or has_filter) and _is_a_path(text))):
        paths = [text, *paths]
        text = None
    # Mistakes are reported before any indexing, which may take hours.
    texts = _texts(text, queries, needs_text=not (has_example or has_filter))
    checked_texts([*(then or []), *(without or [])])
    hit_count(k, all=every)
    for file in filter(None, (image, clip)):
        if not storage.is_file(absolute(file)):
            raise KinodexError(f"{file} is not a file. Check its spelling.")
    for when in filter(None, (since, until)):
        filters.period(when)
    for duration in filter(None, (min_duration, max_duration)):
        filters.seconds(duration)
    if export:
        check_target(Path(absolute(export)), force=force, alternatives=alternatives)
    elif force or alternatives or handles:
        raise KinodexError("--handles, --alternatives and --force are for an export. Add --export FILE.")

    opened, as_json = begin(context, library, as_json)
    if text:
        _refuse_unquoted(opened, text, paths)
    for name in person or []:
        opened.person(name)
    if paths:
        index_first(opened, paths)
    found: list[Hit] = []
    for words in texts:
        heading = f"{_shortened(words)}: " if queries and words else ""
        try:
            hits = opened.search(
                words,
                paths,
                image=image,
                clip=clip,
                like=like,
                k=k,
                all=every,
                by=by,
                then=then or [],
                without=without or [],
                right=right or [],
                wrong=wrong or [],
                person=person or [],
                camera=camera,
                shot=shot,
                since=since,
                until=until,
                min_duration=min_duration,
                max_duration=max_duration,
                explain=explain,
            )
        except KinodexError as error:
            raise KinodexError(f"{heading}{error}") from error
        if export:
            found += hits
        if as_json:
            print_json(hits)
        elif hits:
            _show_hits(hits, titled=bool(queries))
        if every:
            say(f"{heading}{_count(hits, by)}")
        elif not hits:
            is_sifted = has_filter or bool(implied_by(words or "", opened.store.people.names()).conditions)
            say(f"{heading}{_why_nothing(words or '', is_narrowed=bool(without or wrong), is_sifted=is_sifted)}")
    if export:
        for file in opened.export(found, export, handles=handles, force=force, alternatives=alternatives):
            say(f"Wrote {file}.")
        if weak := sum(not hit.confident for hit in found):
            say(f"Weak, and exported all the same: {weak:,} of {counted(found, 'hit')}.", "yellow")


def _texts(text: str | None, queries: str | None, *, needs_text: bool) -> Sequence[str | None]:
    if not queries:
        return [None] if text is None and not needs_text else checked_texts(text or "")
    texts = read_list(queries)
    for words in texts:
        try:
            check_text(words)
        except KinodexError as error:
            raise KinodexError(f"{_shortened(words)}: {error}") from error
    return texts


def _shortened(words: str) -> str:
    return words if len(words) <= 60 else f"{words[:57]}..."


def _is_a_path(text: str) -> bool:
    return os.path.exists(os.path.expanduser(text)) or storage.is_url(text) or text.startswith((os.sep, "~", "."))


def _refuse_unquoted(library: Library, text: str, paths: list[str]) -> None:
    """The shell hands over each word of a sentence as if it were a path."""
    words = [path for path in paths if path.rstrip(",.").replace("'", "").replace("-", "").isalnum()]
    missing = [word for word in words if not os.path.exists(word)]
    if not missing or " " in text:
        return
    try:
        library.status(missing)
    except KinodexError as error:
        sentence = " ".join([text, *words[: words.index(missing[-1]) + 1]])
        advice = f'If it is part of the query, put that in quotes: kinodex search "{sentence}"'
        raise KinodexError(f"The file or folder {missing[0]} does not exist. {advice}") from error


def _count(hits: list[Hit], by: str) -> str:
    if not hits:
        return "0 matches. Without --all, the nearest are given."
    videos = counted({hit.video_id for hit in hits}, "video")
    matches = f"{len(hits):,} {'match' if len(hits) == 1 else 'matches'}"
    return f"{matches}." if by == "video" else f"{matches} in {videos}."


def _why_nothing(words: str, *, is_narrowed: bool, is_sifted: bool) -> str:
    if is_sifted:
        return "Nothing that matches has those people in it, or is shot in that way."
    if quoted_in(words):
        return "The quoted words are in no speech, subtitle, screen text or name. Without quotes, pictures count too."
    if is_narrowed or phrasing.parse(words).unwanted:
        return "Nothing within these paths and filters is left, once what you ruled out is taken away."
    return "No indexed video is within these paths and filters. `kinodex status` lists what is indexed."


def _show_hits(hits: list[Hit], *, titled: bool) -> None:
    if titled:
        show((hits[0].query, "bold"))
    if not any(hit.confident for hit in hits):
        show(("Nothing matches well. These are the nearest:", "yellow"))
    spans = [f"{clock(hit.start)} - {clock(hit.end)}" for hit in hits]
    width = max(map(len, spans))
    for hit, span in zip(hits, spans, strict=True):
        facts = [*hit.people, *filter(None, [hit.shot, hit.camera])]
        notes = [note for note, true in (("weak", not hit.confident), ("offline", not hit.online)) if true]
        show(
            (f"{hit.rank:>3}", "dim"),
            (f"{hit.probability:4.0%}", "green" if hit.confident else "dim"),
            (span.rjust(width), "cyan"),
            hit.path,
            (f"({', '.join([*notes, *facts, f'id {hit.thumbnail_id}'])})", "dim"),
        )
        show_other_files(hit.also_in)
        if hit.words:
            show("    ", (f"{' and '.join(hit.matched).replace('_', ' ')}:", "dim"), hit.words)
        if hit.explanation:
            _show_explanation(hit.explanation)


def _show_explanation(explanation: Explanation) -> None:
    for frame in sorted(explanation.frames, key=lambda frame: -frame.weight)[:_EXPLAINED_FRAMES]:
        show("    ", ("frame   ", "dim"), (clock(frame.time), "cyan"), f"{frame.weight:4.0%}", frame.caption or "")
    for title, shares in (("words   ", explanation.words), ("concepts", explanation.concepts)):
        if shares:
            best = sorted(shares, key=lambda share: -share.weight)[:_EXPLAINED_TERMS]
            show("    ", (title, "dim"), ", ".join(f"{share.term} {share.weight:+.3f}" for share in best))
    if explanation.rescored_by:
        show("    ", ("rescorer", "dim"), f"{explanation.rescored_by:+.3f}")
