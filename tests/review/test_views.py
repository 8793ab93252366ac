"""Searching, filtering and teaching, and the states that need an explanation."""

import os
import re

from playwright.sync_api import expect

from mimsi_index import Index
from tests import review_library
from tests.collection import ColorEncoder, picture
from tests.review.steps import (
    add_filter,
    answers,
    card,
    choose,
    click,
    color_classes,
    colors,
    draw_box,
    drop,
    go,
    of_color,
    open_picture,
    saved,
    search,
    settle,
    shown,
    submit,
    tab,
    wait_for_pictures,
)


def test_the_ranking_follows_an_answer_but_the_picture_under_the_pointer_stays(page, serve, library):
    serve(library)
    search(page, "thing")
    before = shown(page)
    pointed = page.locator(".card").nth(5)
    pointed.hover()
    place = pointed.bounding_box()
    page.keyboard.type("nny")
    saved(page)
    after = shown(page)
    assert after[:4] == before[:4] and after[5] == before[5] and pointed.bounding_box() == place
    ranking = [hit.id for hit in library.query("thing", 99) if hit.id not in [*before[:4], before[5]]]
    assert [after[4], *after[6:]] == ranking and after != before


def test_search_by_a_result_a_box_and_a_dropped_file(page, serve, library, tmp_path):
    mixed = picture("green", 99)
    mixed.paste(picture("blue", 99, (48, 64)), (48, 0))
    mixed.save(tmp_path / "mixed.png")
    (example,) = library.add(tmp_path / "mixed.png").ids
    serve(library)
    card(page, example).hover()
    click(page, "Find similar to mixed.png")
    page.locator(".example").wait_for()
    click(page, "Yes: green-0.png")
    saved(page)
    assert list(answers(library, like=example).values()) == [True]

    page.locator(".example .plain").click()
    page.locator(".stage .picture").wait_for()
    draw_box(page, 0.6, 0.2, 1.02, 0.8)
    click(page, "Search this box")
    page.locator("main:has-text('part of') .cursor").wait_for()
    assert set(colors(page, 4)) <= {"blue", "mixed.png"}

    drop(page, picture("yellow", 99), "outside.png")
    assert colors(page, 5) == ["yellow"] * 5
    best = shown(page)[0]
    page.keyboard.press("y")
    submit(page, "Save", name="lemons")
    expect(card(page, best).locator(".score")).to_have_text("Yes")
    assert answers(library, "lemons") == {best: True}

    page.locator("input[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"})
    expect(page.locator(".empty")).to_contain_text("That did not work")
    page.go_back()
    expect(page.get_by_label("Search words")).to_have_value("lemons")


def test_filters_and_regions(page, serve, library):
    serve(library)
    search(page, "red")
    wait_for_pictures(page)
    expect(page.locator(".card .outline").first).to_be_hidden()
    page.keyboard.press("r")
    expect(page.locator(".card .outline").first).to_be_visible()
    add_filter(page, "album", "is not", "zoo")
    expect(page.locator(".card")).to_have_count(8)
    add_filter(page, "n", "is at least", "12")
    assert set(shown(page)) == set(library.ids({"album": "park", "n": {"$gte": 12}}))
    add_filter(page, "n", "is", "3")
    expect(page.get_by_text("No picture passes these filters")).to_be_visible()


def test_a_code_with_a_leading_zero_is_not_a_number_and_a_folder_needs_only_its_name(page, serve, library, tmp_path):
    ids = library.ids(limit=4)
    library.update(ids, [{"zip": "01234"}, {"zip": 1234}, {"zip": 2**60 + 1}, {"zip": 2**60}])
    (tmp_path / "Trips" / "rome").mkdir(parents=True)
    picture("red", 77).save(tmp_path / "Trips" / "rome" / "forum.png")
    forum = library.add(tmp_path / "Trips").ids
    serve(library)
    cases = [("zip", "01234", ids[:1]), ("zip", "1234", ids[1:2]), ("zip", str(2**60 + 1), ids[2:3])]
    for field, value, wanted in [*cases, ("$folder", "rome", forum), ("$folder", "trips", forum)]:
        add_filter(page, field, "is", value)
        assert shown(page) == wanted
        page.locator(".chip button").click()
        expect(page.locator(".chip")).to_have_count(0)
    click(page, "Filter")
    page.get_by_label("Value").fill("paris")
    click(page, "Add filter")
    expect(page.locator(".problem")).to_have_text("No folder of this index is called “paris”.")


def test_teaching_shows_quality_and_tags_show_reasons(page, serve, library):
    reds, blues, greens = (of_color(library, color) for color in ("red", "blue", "green"))
    library.label({name: {"warm": name in reds} for name in reds[:4] + blues[:4]})
    serve(library, view="teach")
    expect(page.locator(".quality")).to_contain_text(re.compile(r"Precision\d+%"))
    assert shown(page)[0] == library.suggest("warm", 20)[0].id
    green = next(name for name in shown(page) if name in greens)
    card(page, green).get_by_title("No", exact=True).click()
    expect(page.locator(".side li .count")).to_have_text("9")

    open_picture(page, reds[4])
    page.locator("summary", has_text="predicted").click()
    expect(page.locator(".influences figcaption", has_text="Yes").first).to_be_visible()
    page.get_by_label("Add a tag").fill("funny")
    page.keyboard.press("Enter")
    expect(page.locator("summary", has_text="funny")).to_have_text("funnyYes")
    page.locator(".stage").get_by_role("button", name="Yes").click()
    saved(page)
    assert library.judgments("warm")[-1].region is None
    page.keyboard.press("Escape")
    tab(page, "Yes")
    expect(page.locator(".card[data-answer=true]")).to_have_count(5)


def test_doubtful_members_of_one_class_and_of_all(page, serve, library):
    hue = color_classes(library, "red", "green", "blue")
    serve(library, view="classes")
    doubtful = shown(page)
    assert doubtful == [hit.id for hit in hue.review()]
    guesses = hue.assign(doubtful)
    expect(page.locator(".guess")).to_have_text([f"{name}?" for name in guesses])
    page.keyboard.type("yn")
    saved(page)
    said = [own.votes[0] for own in library.votes(doubtful[:2], cluster_set="hue")]
    assert [(vote.name, vote.relevant) for vote in said] == [(guesses[0], True), (guesses[1], False)]
    choose(page, "green")
    assert shown(page) == [hit.id for hit in hue.review("green")]


def test_odd_names_stay_text(page, serve, tmp_path):
    odd = "<img src=x onerror=alert(1)>\"'&amp;${x}#?%2e"
    file = tmp_path / os.fsdecode(odd.encode() + b"\xff.png")
    picture("red").save(file)
    with Index.create(tmp_path / f"{odd}.mimsi", ColorEncoder(), loader=lambda _: picture("blue")) as index:
        index.add(file, metadata={odd: odd, "__proto__": [odd], "big": 2**63 + 1})
        index.add_images(f"../{odd}", picture("blue"))
        index.label({file: odd}, user=odd)
        index.create_clusters(f"set {odd}", {odd: file, "constructor": f"../{odd}"})
        server = serve(index, user=odd)
        search(page, odd)
        wait_for_pictures(page)
        expect(page.locator(".card .picture img")).to_have_count(2)
        expect(page.locator(".card bdi.name").first).to_contain_text(odd)
        page.keyboard.press("Enter")
        expect(page.locator(".details")).to_contain_text(odd * 2)
        expect(page.locator(".details")).to_contain_text(str(2**63 + 1))
        page.keyboard.press("Escape")
        for view, part in (("Teach", ".question"), ("Classes", ".side select"), ("History", "tbody")):
            go(page, view)
            expect(page.locator(part)).to_contain_text(odd)
            assert page.locator("img[onerror]").count() == 0
        assert page.title() == f"{odd} · mimsi"
        server.close()


def test_an_empty_index_and_a_page_without_its_token_say_what_to_do(page, serve, tmp_path):
    with Index.create(tmp_path / "empty.mimsi", "vectors") as index:
        server = serve(index, visit=False)
        page.goto(server.url.partition("#")[0])
        expect(page.get_by_text("This page needs its link")).to_be_visible()
        page.goto(server.url)
        expect(page.get_by_text("no pictures yet")).to_be_visible()
        index.add_vectors(["a", "b"], [[1, 0], [0, 1]])
        expect(page.locator(".absent", has_text="loader=")).to_have_count(2)
        page.get_by_label("Search words").fill("tiger")
        page.keyboard.press("Enter")
        expect(page.locator(".empty")).to_contain_text("cannot search by text")
        titles = {"Teach": "Teach it", "Classes": "No cluster", "Map": "No tiled", "History": "No answers"}
        for view, title in titles.items():
            go(page, view)
            expect(page.locator(".empty h2")).to_contain_text(title)
        server.close()


def test_a_read_only_page_with_labelled_controls(page, serve, library):
    color_classes(library, "red", "green")
    library.define("red")
    with review_library.reopen(library, readonly=True) as readonly:
        server = serve(readonly)
        search(page, "red")
        page.keyboard.press("y")
        expect(page.locator("#toast")).to_contain_text("read-only")
        controls = re.findall(r"- '?(?:button|link|combobox|textbox|img)\b.*", page.locator("body").aria_snapshot())
        assert len(controls) > 20 and [control for control in controls if '"' not in control] == []
        for view in ("Teach", "Classes", "History"):
            go(page, view)
            expect(page.locator(".menu, main button[data-answer], tbody .plain:visible")).to_have_count(0)
        page.reload()
        settle(page)
        assert len(library.history()) == 2
        server.close()
