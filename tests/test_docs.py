"""The manual is true: its examples run, its links lead somewhere, and its references match the code."""

import re
import shutil
from pathlib import Path

import click
import pytest

from mimsi_index import ClusterSet, Index
from mimsi_index.cli import main
from tools import demo, reference
from tools.data import samples

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def name(page):
    return str(page.relative_to(ROOT))


def examples(page):
    blocks = re.findall(r"(<!-- not run -->\s*)?```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    return [code for skipped, code in blocks if not skipped]


def commands(group):
    for command in group.commands.values():
        yield command
        if isinstance(command, click.Group):
            yield from commands(command)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    samples.write(folder / "pictures")
    with Index.create(folder / "photos.mimsi") as index:
        index.add(folder / "pictures")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=name)
def test_the_examples_run(page, prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "work", ignore=shutil.ignore_patterns("*.mimsi")))
    with Index.open(prepared / "photos.mimsi") as index:
        index.backup("photos.mimsi")
    with Index.open("photos.mimsi") as index:
        assert index.add("pictures", prune=True).added == 0
    namespace = {"Index": Index, "Path": Path, "__name__": "example"}
    for code in examples(page):
        exec(compile(code, str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("file", reference.PAGES)
def test_the_references_are_current(file):
    assert (reference.DOCS / file).read_text(encoding="utf-8") == reference.PAGES[file](), (
        "run python -m tools.reference"
    )


def test_every_command_option_and_method_is_explained():
    for command in commands(main):
        assert command.help, command.name
        assert all(own.help for own in command.params if isinstance(own, click.Option)), command.name
    for kind in Index, ClusterSet:
        assert not [own for own in dir(kind) if not own.startswith("_") and not getattr(kind, own).__doc__]


def test_the_demo_does_the_main_job(tmp_path, capfd):
    demo.main(None, tmp_path)
    printed = capfd.readouterr().out
    assert printed.index("rocket.jpg") < printed.index("Receipt 1") < printed.index("predicted")
