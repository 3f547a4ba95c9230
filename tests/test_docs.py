"""`console` and `python` blocks of the README and guides are run. Commands in `sh` blocks are only parsed."""

import re
import shlex
import shutil
from pathlib import Path

import footage
import huggingface_hub.constants
import pytest
import tiny_models
import typer
from typer.testing import CliRunner

from kinodex.cli.commands import app
from kinodex.models import DEFAULT_CAPTIONER, DEFAULT_MODEL, cache, checkpoints
from kinodex.models.card import ASSETS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, *languages):
    return [
        (kind, text)
        for kind, text in re.findall(r"```(\w*)\n(.*?)```", page.read_text(), re.DOTALL)
        if kind in languages
    ]


def commands(text):
    return [shlex.split(line, comments=True)[1:] for line in text.splitlines() if line.startswith("kinodex ")]


@pytest.fixture
def tiny_defaults(tiny_model, own_cache, tmp_path, monkeypatch):
    """Tiny models answer to the default ones' names, for a page that trains. Real ones would take minutes."""
    folders = {DEFAULT_MODEL: tiny_model(), DEFAULT_CAPTIONER: tiny_models.save_captioner(tmp_path / "captioner")}
    export = cache.prepared_folder(tiny_model())
    monkeypatch.setenv("KINODEX_CACHE", str(tmp_path / "tiny"))
    shutil.copytree(export, cache.prepared_folder(DEFAULT_MODEL))
    monkeypatch.setattr(checkpoints, "_download", lambda name, _: Path(folders[name]))
    tiny_models.export_in_this_process(monkeypatch)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    footage.video(folder / "Videos/three.mp4")
    footage.save(folder / "Videos/three.srt", b"1\n00:00:01,000 --> 00:00:02,000\nWelcome back!\n")
    for name in (
        "Videos/take.mp4",
        "reupload.mp4",
        "data/train/take.mp4",
        "data/train/again.mp4",
        "data/test/take.mp4",
    ):
        footage.write(folder / name, footage.scene("china", 0, 3), 15)
    names = [
        "chelsea",
        "rocket",
        "coffee",
        "flower",
        "astronaut",
        "china",
        "camera",
        "clock",
        "text",
        "bunny",
        "hubble_deep_field",
    ]
    rows = [f"{footage.video(folder / f'set/{n}.mp4', [(name, 1)])},a {name}\n" for n, name in enumerate(names)]
    (folder / "captions.csv").write_text("video,caption\n" + "".join(rows))
    (folder / "labels.txt").write_text("a temple\na cat\n")
    footage.save(folder / "still.jpg", (ASSETS / "pictures/coffee.jpg").read_bytes())
    return folder


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "console", "python")], ids=lambda page: page.stem
)
@pytest.mark.slow
def test_the_examples_run(page, home, own_cache, tmp_path, monkeypatch, request):
    if page.stem == "researchers":
        request.getfixturevalue("tiny_defaults")
    places = {"HOME": home, "HF_HOME": huggingface_hub.constants.HF_HOME, "KINODEX_LIBRARY": tmp_path / "library"}
    for name, place in places.items():
        monkeypatch.setenv(name, str(place))
    monkeypatch.chdir(home)
    for kind, text in blocks(page, "console", "python"):
        if kind == "python":
            exec(text, {})
        for words in commands(text):
            done = CliRunner().invoke(app, words, catch_exceptions=False)
            assert (done.exit_code, bool(done.output)) == (0, True), words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_parse_and_links_lead_somewhere(page):
    known = typer.main.get_command(app).commands
    for name, *words in (words for _, text in blocks(page, "sh") for words in commands(text)):
        known[name].make_context(name, words)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def test_the_manual_names_every_command_and_option():
    manual = "".join(page.read_text() for page in PAGES)
    for name, command in typer.main.get_command(app).commands.items():
        assert f"kinodex {name}" in manual
        assert [
            option for each in command.params for option in each.opts if option[0] == "-" and option not in manual
        ] == []
