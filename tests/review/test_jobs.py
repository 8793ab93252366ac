"""A whole job, without a terminal."""

import csv
import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from mimsi_index import Index, Tagger
from tests import cameras, review_library
from tests.collection import ColorEncoder, picture
from tests.review.steps import (
    answers,
    card,
    choose,
    click,
    color_classes,
    edit,
    go,
    of_color,
    open_picture,
    saved,
    search,
    settle,
    shown,
    submit,
    tab,
)


def select(page, ids):
    click(page, "Select")
    for image_id in ids:
        card(page, image_id).locator(".open").click()
    expect(page.locator(".selection")).to_contain_text(f"{len(ids)} selected")


def test_the_page_opens_on_topics_which_can_become_classes(page, serve, library):
    page.goto(serve(library, visit=False).url)
    topics = library.topics()
    expect(page.locator(".topic strong")).to_have_text([topic.name for topic in topics])
    page.locator(".topic").last.click()
    expect(page.locator(".card")).to_have_count(len(topics[-1].ids))
    assert shown(page) == topics[-1].ids
    click(page, "All topics")
    page.locator(".topic").first.wait_for()
    library.remove(topics[0].ids[-1])
    click(page, "The pictures have changed. Look again")
    topics = library.topics()
    expect(page.locator(".topic .quiet")).to_contain_text([f"{len(topic.ids)} picture" for topic in topics])
    click(page, "Make classes of them")
    submit(page, "Create", name="kinds")
    expect(page.locator(".question")).to_have_text("Is each picture in the right class?")
    assert library.clusters("kinds").assign([topic.ids[0] for topic in topics]) == [topic.name for topic in topics]


def test_many_pictures_are_answered_and_tagged_under_one_receipt_each(page, serve, library):
    serve(library)
    search(page, "red")
    ids = shown(page)
    page.keyboard.press("x")
    card(page, ids[3]).locator(".open").click(modifiers=["Shift"])
    page.keyboard.press("y")
    saved(page)
    assert answers(library, "red") == dict.fromkeys(ids[:4], True) and len(library.history()) == 1
    page.keyboard.press("u")
    saved(page)
    assert answers(library, "red") == {}

    page.keyboard.press("a")
    seen = shown(page)[: page.locator(".card.selected").count()]
    assert 4 < len(seen) < len(ids)
    click(page, "Tag…")
    submit(page, "Tag", name="batch")
    assert answers(library, "batch") == dict.fromkeys(seen, True)


def test_a_cluster_set_is_made_from_selections_and_edited(page, serve, library):
    reds, blues = of_color(library, "red"), of_color(library, "blue")
    serve(library)
    for ids, name in ((reds[:2], "warm"), (blues[:1], "cold"), (blues[1:2], "Cold")):
        select(page, ids)
        click(page, "Put in a class…")
        submit(page, "Save", set="hue", name=name)
    hue = library.clusters("hue")
    assert hue.names == ["warm", "cold"] and hue.assign(reds + blues) == ["warm"] * 5 + ["cold"] * 5

    go(page, "Classes")
    choose(page, "cold")
    tab(page, "Examples")
    assert set(shown(page)) == set(blues[:2])
    page.keyboard.press("c")
    saved(page)
    assert [own.id for own in hue.judgments("cold") if own.relevant] == blues[:1]

    edit(page, "Rename this class…")
    page.get_by_label("New name").fill("warm")
    click(page, "Rename")
    expect(page.locator(".problem")).to_contain_text("already a class")
    submit(page, "Rename", name="icy")
    edit(page, "Change its colour…")
    submit(page, "Save", color="#112233")
    assert hue.colors["icy"] == "#112233"
    edit(page, "Remove this class…")
    submit(page, "Remove")
    saved(page)
    assert hue.names == ["warm"]
    click(page, "Undo")
    expect(page.locator(".side li .name")).to_have_text(["All classes", "warm", "icy"])
    edit(page, "Delete the cluster set…")
    submit(page, "Delete")
    expect(page.get_by_text("No cluster sets yet")).to_be_visible()


def test_a_tag_is_renamed_merged_and_deleted(page, serve, library):
    first, second, *_ = of_color(library, "red")
    library.label({first: "red", second: "warm"})
    serve(library, view="teach")
    edit(page, "Rename…")
    submit(page, "Rename", name="crimson")
    expect(page.locator(".question")).to_have_text("Does it show “crimson”?")
    edit(page, "Merge into another…")
    submit(page, "Merge")
    expect(page.locator(".question")).to_have_text("Does it show “warm”?")
    assert answers(library, "warm") == {first: True, second: True}
    edit(page, "Delete…")
    submit(page, "Delete")
    expect(page.locator(".empty h2")).to_have_text("“warm” no longer exists")
    assert library.concepts(hidden=True) == []


def test_duplicates_are_thinned_out_and_outliers_listed(page, serve, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for seed, color in enumerate(("red", "green", "blue", "yellow")):
        picture(color, seed, (320, 240)).save(folder / f"{color}.png")
    picture("red", 0, (320, 240)).resize((200, 150)).save(folder / "small.png")
    shutil.copy(folder / "red.png", folder / "copy.png")
    with Index.create(tmp_path / "copies.mimsi", ColorEncoder()) as index:
        index.add(folder)
        server = serve(index, view="explore")
        tab(page, "Duplicates")
        (group,) = index.duplicates()
        expect(page.locator(".group bdi.name")).to_have_text([hit.path.name for hit in group])
        with page.expect_download() as download:
            click(page, "Download the list")
        assert json.loads(download.value.path().read_text()) == [[{"id": h.id, "path": str(h.path)} for h in group]]
        click(page, f"Keep only {group[0].path.name}")
        submit(page, "Remove from the index")
        expect(page.locator(".group bdi.name")).to_have_count(2)
        assert folder / "small.png" not in index and folder / "red.png" in index and (folder / "small.png").exists()
        tab(page, "Outliers")
        assert shown(page) == [hit.id for hit in index.outliers()]
        server.close()


def test_an_audit_narrows_the_interval_of_the_count(page, serve, tmp_path):
    def answer(ids):
        for image_id in ids:
            page.keyboard.press("y" if image_id in reds else "n")
        saved(page)
        count = index.estimate("red").count
        expect(page.locator(".range").first).to_have_text(f"{count.low:.0f} to {count.high:.0f}")
        return count.high - count.low

    with review_library.create(tmp_path, each=10) as index:
        reds = of_color(index, "red")
        index.define("red")
        server = serve(index, view="teach")
        tab(page, "Audit")
        expect(page.locator(".range").first).to_have_text("no interval yet")
        questions = shown(page)
        assert answer(questions[:8]) > answer(questions[8:30])
        page.keyboard.press("ArrowRight")
        answer(questions[31:32])
        click(page, "Answer them")
        expect(page.locator(".card")).to_have_count(1)
        assert shown(page) == questions[30:31]
        server.close()


def test_in_the_audit_of_a_cluster_set_a_no_asks_for_the_class(page, serve, library):
    hue = color_classes(library, "red", "green", "blue")
    serve(library, view="classes")
    tab(page, "Audit")
    first, second, *_ = shown(page)
    other = next(name for name in hue.names if [name] != hue.assign(second))
    page.keyboard.type("yn")
    page.locator(".stage .picture").wait_for()
    page.get_by_label("Class in hue").select_option(label=other)
    page.keyboard.press("y")
    saved(page)
    expect(page.locator(".estimate")).to_contain_text("from 2 answers")
    assert [len(own.yes) for own in library.votes([first, second], cluster_set="hue")] == [1, 1]
    assert hue.assign(second) == [other]


def test_a_film_plays_from_its_hit(page, serve, tmp_path):
    frames = [picture(color, size=(160, 120)) for color in ("red", "green", "blue")]
    film = cameras.write_film(tmp_path / "trip.webm", frames)
    with Index.create(tmp_path / "films.mimsi", ColorEncoder()) as index:
        index.add(film)
        hit = index.query("blue")[0]
        server = serve(index)
        search(page, "blue")
        open_picture(page, hit.id)
        page.evaluate("""() => addEventListener("playing", e => (window.began ??= e.target.currentTime), true)""")
        page.get_by_role("button", name=re.compile(r"Play from 0:0[678]")).click()
        began = page.wait_for_function("() => window.began").json_value()
        assert began >= hit.metadata["frame.time"] >= 6
        click(page, "All its frames")
        expect(page.locator(".chip")).to_have_text("Film is trip.webm")
        expect(page.locator(".card")).to_have_count(len(index.frames(film)))
        assert shown(page)[0] == hit.id
        server.close()


@pytest.mark.parametrize(("title", "name"), [("Tags A table", "library-tags.csv"), ("Answers", "library-answers.csv")])
def test_a_table_is_downloaded_with_the_last_answer(page, serve, library, title, name):
    library.define("red")
    serve(library)
    search(page, "red")
    first = shown(page)[0]
    page.keyboard.press("y")
    saved(page)
    page.locator("#download").click()
    page.get_by_role("radio", name=title).check()
    with page.expect_download() as download:
        submit(page, "Download")
    settle(page)
    with download.value.path().open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert download.value.suggested_filename == name and (first, "red") in [(r["id"], r["concept"]) for r in rows]


def test_concepts_are_downloaded_for_a_tagger(page, serve, library, tmp_path):
    library.label({name: {"warm": name in of_color(library, "red")} for name in library.ids(limit=8)})
    serve(library)
    page.locator("#download").click()
    page.get_by_role("radio", name="Concepts").check()
    with page.expect_download() as download:
        submit(page, "Download")
    download.value.save_as(tmp_path / "saved.tagger")
    assert Tagger.load(tmp_path / "saved.tagger", encoder=ColorEncoder()).names == ["warm"]


def test_a_cluster_set_is_made_from_names_alone(page, serve, library):
    serve(library, view="classes")
    click(page, "New cluster set")
    submit(page, "Create", name="hue", classes="red\n\n green \n")
    expect(page.locator(".side li .badge")).to_have_text(["no examples"] * 2)
    settle(page)
    edit(page, "Add a class…")
    submit(page, "Add", name="blue")
    expect(page.locator(".side li .name")).to_have_text(["All classes", "red", "green", "blue"])
    choose(page, "blue")
    tab(page, "Surest")
    first = shown(page)[0]
    assert first in of_color(library, "blue")
    page.keyboard.press("y")
    expect(page.locator(".side li .badge")).to_have_count(2)
    go(page, "History")
    expect(page.locator(".what").first).to_have_text("Answered blue in hue")
