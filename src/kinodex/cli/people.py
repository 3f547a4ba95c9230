"""`kinodex people`."""

from pathlib import Path
from typing import Annotated

import typer

from kinodex.cli.help import PlainCommand, PlainGroup
from kinodex.cli.options import Context, GlobalOptions, JsonOption, LibraryOption, begin
from kinodex.cli.output import print_json, say, show
from kinodex.cli.upkeep import confirm_or_exit
from kinodex.errors import KinodexError
from kinodex.files.writing import free_name, new_file
from kinodex.library import Library
from kinodex.store.people import Person
from kinodex.text import clock, counted

app = typer.Typer(name="people", cls=PlainGroup)
PersonArgument = Annotated[str, typer.Argument(metavar="PERSON", description="A name, or a group's number.")]
NameArgument = Annotated[str, typer.Argument(metavar="NAME", description="In quotes, if it has spaces.")]
PicturesOption = Annotated[
    str | None,
    typer.Option("--pictures", metavar="FOLDER", description="Save a picture of each there, under its number."),
]


@app.callback(invoke_without_command=True)
def people(
    context: Context, pictures: PicturesOption = None, library: LibraryOption = None, as_json: JsonOption = False
) -> None:
    """List the groups of faces that `index --faces` found, and name, merge, correct or forget them.

    Example: kinodex people add "Ada Lovelace" ada.jpg
    """
    if context.invoked_subcommand:
        context.obj = GlobalOptions(library or context.obj.library, as_json or context.obj.as_json)
        return
    opened, as_json = begin(context, library, as_json)
    everyone = opened.people()
    if pictures:
        _save(opened, pictures, {f"person-{person.id}": person.face_id for person in everyone if person.face_id})
    if as_json:
        print_json(everyone)
    elif not everyone:
        say("The library knows no faces. Find them with `kinodex index FOLDER --faces`.")
    else:
        for person in everyone:
            _show_person(opened, person)
        if not all(person.name for person in everyone):
            say("Name a group with `kinodex people name NUMBER NAME`. `--pictures FOLDER` saves a face of each.")


def _show_person(library: Library, person: Person) -> None:
    first = library.faces(person.id, limit=1, offset=person.photographs)
    where = f"{first[0].path} at {clock(first[0].time or 0)}" if first else ""
    show(f"{person.id:>5}", (f"{person.name or '(no name)':20}", "bold"), _amount(person), (where, "dim"))


def _amount(person: Person) -> str:
    return f"{counted(person.appearances, 'appearance')} in {counted(person.videos, 'video')}, {clock(person.seconds)}"


def _save(library: Library, folder: str, faces: dict[str, int]) -> None:
    place = Path(folder).expanduser()
    try:
        place.mkdir(parents=True, exist_ok=True)
        for name, face_id in faces.items():
            jpeg = library.face_picture(face_id)
            file = place / f"{name}.jpg"
            if not (file.is_file() and file.read_bytes() == jpeg):
                with new_file(free_name(file)) as draft:
                    draft.write_bytes(jpeg)
    except OSError as error:
        raise KinodexError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from error
    say(f"Saved {counted(faces, 'picture')} in {place}.")


def _tell_of(person: Person, *, as_json: bool) -> None:
    say(f"{person.name or f'Group {person.id}'}: {_amount(person)}.")
    if as_json:
        print_json([person])


@app.command("show", cls=PlainCommand)
def show_faces(
    context: Context,
    person: PersonArgument,
    pictures: PicturesOption = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a person's photographs and appearances, each with its face's number.

    Example: kinodex people show 12 --pictures faces
    """
    opened, as_json = begin(context, library, as_json)
    faces = opened.faces(person)
    if pictures:
        _save(opened, pictures, {f"face-{face.id}": face.id for face in faces})
    if as_json:
        print_json(faces)
        return
    for face in faces:
        span = f"{clock(face.start or 0)}-{clock(face.end or 0)}" if face.path else "photograph"
        show(f"{face.id:>6}", f"{span:17}", face.path or "", ("confirmed" if face.confirmed else "", "dim"))


@app.command(cls=PlainCommand)
def add(
    context: Context,
    name: NameArgument,
    pictures: Annotated[
        list[str], typer.Argument(metavar="PICTURE", description="Photographs that show them clearly.")
    ],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Know someone by photographs, in the videos so far and those to come.

    Example: kinodex people add "Ada Lovelace" ada.jpg
    """
    opened, as_json = begin(context, library, as_json)
    person = opened.add_person(name, pictures)
    _tell_of(person, as_json=as_json)
    if not (person.appearances or any("faces" in stages for stages in opened.overview().stages.values())):
        say("No folder has been searched for faces. Run `kinodex index FOLDER --faces`.")


@app.command("name", cls=PlainCommand)
def name_group(
    context: Context,
    person: PersonArgument,
    name: NameArgument,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a group a name, or a person another. A group that is given a known name joins that person.

    Example: kinodex people name 12 "Ada Lovelace"
    """
    opened, as_json = begin(context, library, as_json)
    _tell_of(opened.name_person(person, name), as_json=as_json)


app.command("rename", cls=PlainCommand, summary="The same as `name`.")(name_group)


@app.command(cls=PlainCommand)
def merge(
    context: Context,
    people: Annotated[list[str], typer.Argument(metavar="PERSON", description="Two or more names or groups' numbers.")],
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make several groups one. The first name among them stays.

    Example: kinodex people merge "Ada Lovelace" 31 40
    """
    opened, as_json = begin(context, library, as_json)
    _tell_of(opened.merge_people(*people), as_json=as_json)


@app.command(cls=PlainCommand)
def correct(
    context: Context,
    faces: Annotated[list[int], typer.Argument(metavar="FACE", description="Numbers that `people show` gives.")],
    to: Annotated[
        str | None, typer.Option(metavar="PERSON", description="Whose they are. It may be a new name.")
    ] = None,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Take faces from the person whom they are filed under, for good.

    Example: kinodex people correct 207 211 --to "Mary Somerville"
    """
    opened, as_json = begin(context, library, as_json)
    opened.correct_faces(faces, to)
    say(f"Corrected {counted(set(faces), 'face')}.")
    if as_json:
        print_json([{"corrected": len(set(faces))}])


@app.command(cls=PlainCommand)
def forget(
    context: Context,
    person: PersonArgument,
    faces: Annotated[bool, typer.Option("--faces", description="Delete their appearances too.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a name and its photographs without trace. The appearances stay, as a group with no name.

    Example: kinodex people forget "Ada Lovelace"
    """
    opened, as_json = begin(context, library, as_json)
    forgotten = opened.person(person)
    opened.forget_person(forgotten.id, faces=faces)
    stays = forgotten.appearances and not faces
    say(f"Forgot {person}." + (f" Their appearances are now group {forgotten.id}." if stays else ""))
    if as_json:
        print_json([forgotten])


@app.command(cls=PlainCommand)
def erase(
    context: Context,
    yes: Annotated[bool, typer.Option("--yes", "-y", description="Do not ask.")] = False,
    library: LibraryOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove every face and name without trace, and stop looking for faces. It touches no video.

    Example: kinodex people erase --yes
    """
    opened, as_json = begin(context, library, as_json)
    say(f"This erases all faces, names and photographs from the library {opened.folder}.")
    confirm_or_exit(yes=yes)
    count = opened.erase_faces()
    say(f"Erased {counted(count, 'face')}.")
    if as_json:
        print_json([{"erased": count}])
