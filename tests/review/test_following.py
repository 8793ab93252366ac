"""The page shows what is stored, whoever has changed it."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from mimsi_index import Index
from tests.collection import ColorEncoder, picture
from tests.review.steps import (
    answers,
    card,
    choose,
    click,
    color_classes,
    go,
    of_color,
    open_picture,
    saved,
    search,
    settle,
    shown,
    tab,
    wait_for_pictures,
)

_CELLS = """canvas => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return [canvas.height, canvas.width, [...data]];
}"""


def expect_counts(page, counts):
    rows = [re.compile(rf"^{name}(no examples)?{count}$") for name, count in counts.items()]
    expect(page.locator(".side li")).to_have_text(["All classes", *rows])


def test_an_outvoted_answer_shows_what_stands_and_why(page, serve, library):
    best = library.query("red")[0].id
    library.feedback("red", best, user="ann")
    library.feedback("red", best, user="bob")
    serve(library, user="me")
    search(page, "red")
    expect(card(page, best).locator(".score")).to_have_text("Yes · bob")
    page.keyboard.press("n")
    expect(page.locator("#toast")).to_contain_text("Yes stands: ann said yes, bob said yes, you said no.")
    expect(card(page, best)).to_have_attribute("data-answer", "true")
    expect(card(page, best).locator(".score")).to_have_text("Yes · outvoted")
    expect(card(page, best).get_by_title("No", exact=True)).to_have_attribute("aria-pressed", "true")
    library.undo(1)
    expect(card(page, best)).to_have_attribute("data-answer", "false")


def test_undoing_a_move_between_classes_shows_the_earlier_answer(page, serve, library):
    hue = color_classes(library, "red", "green")
    serve(library, view="classes")
    choose(page, "red")
    tab(page, "Examples")
    (seed,) = shown(page)
    open_picture(page, seed)
    page.get_by_label("Class in hue").select_option(label="green")
    click(page, "Confirm")
    expect(card(page, seed)).to_have_attribute("data-answer", "false")
    page.keyboard.press("u")
    saved(page)
    expect(card(page, seed)).to_have_attribute("data-answer", "true")
    expect(page.locator(".facts")).to_contain_text("red, confirmed")
    assert hue.assign(seed) == ["red"]


def test_the_class_list_follows_renames_additions_and_removals(page, serve, library):
    hue = color_classes(library, "red", "green", "blue")
    serve(library, view="classes")
    choose(page, "red")
    hue.rename("tint")
    hue.rename_class("red", "crimson")
    hue.add_class("yellow", of_color(library, "yellow")[0])
    expect_counts(page, hue.counts())
    expect(page.locator(".question")).to_have_text("Is it “crimson”?")
    settle(page)
    first = shown(page)[0]
    page.keyboard.press("y")
    saved(page)
    assert hue.judgments("crimson")[-1].id == first
    hue.remove_class("crimson")
    expect_counts(page, hue.counts())
    expect(page.locator(".question")).to_have_text("Is each picture in the right class?")
    library.delete_clusters("tint")
    expect(page.get_by_text("No cluster sets yet")).to_be_visible()


def test_an_answer_given_before_the_page_has_seen_a_swap_of_names_reaches_the_class_it_was_about(
    page, serve, intercept, library
):
    hue = color_classes(library, "red", "green")
    serve(library, view="classes")
    choose(page, "red")
    first = shown(page)[0]

    def swap_first(route):
        hue.rename_class("red", "crimson")
        hue.rename_class("green", "red")
        route.continue_()

    intercept("feedback", swap_first, once=True)
    page.keyboard.press("y")
    saved(page)
    assert hue.assign(first) == ["crimson"]
    expect(card(page, first)).to_have_attribute("data-answer", "true")


def test_a_search_follows_its_concept_through_a_rename_and_a_merge(page, serve, intercept, library):
    library.label({of_color(library, "yellow")[0]: "warm"})
    serve(library)
    search(page, "red")
    page.keyboard.press("y")
    saved(page)
    intercept("feedback", lambda route: (library.rename("red", "scarlet"), route.continue_()), once=True)
    page.keyboard.press("y")
    saved(page)
    expect(page.get_by_label("Search words")).to_have_value("scarlet")
    library.merge("scarlet", "warm")
    page.reload()
    expect(page.get_by_label("Search words")).to_have_value("warm")
    expect(page.locator(".card[data-answer=true]")).to_have_count(3)
    assert [(own.name, own.relevant) for own in library.concepts(hidden=True)] == [("warm", 3)]


def test_teach_follows_new_and_deleted_concepts(page, serve, intercept, library):
    library.define("red")
    serve(library, view="teach")
    library.define("blue")
    expect(page.locator(".side li .name")).to_have_text(["blue", "red"])
    intercept("feedback", lambda route: (library.delete("red"), route.continue_()), once=True)
    page.locator(".cursor").get_by_title("Yes").click()
    expect(page.locator(".empty h2")).to_have_text("“red” no longer exists")
    expect(page.locator("#failure")).to_contain_text("was deleted")
    assert [own.name for own in library.concepts(hidden=True)] == ["blue"]
    library.undo()
    click(page, "Retry")
    saved(page)
    assert list(answers(library, "red").values()) == [True]


def test_a_removed_picture_leaves_the_list(page, serve, library):
    serve(library)
    search(page, "red")
    ids = shown(page)
    library.remove(ids[1], purge=True)
    expect(card(page, ids[1])).to_have_count(0)
    page.keyboard.type("yy")
    saved(page)
    assert answers(library, "red") == {ids[0]: True, ids[2]: True}


def test_a_concept_named_in_teach_is_a_tag_and_a_search_says_that_it_is_private(page, serve, library):
    serve(library, view="teach")
    page.get_by_label("Name a concept").fill("red")
    page.keyboard.press("Enter")
    page.locator(".cursor:focus").wait_for()
    first = shown(page)[0]
    page.keyboard.press("y")
    saved(page)
    assert [tag.concept for tag in library.annotate(first)] == ["red"]
    expect(page.locator(".banner")).to_have_count(0)

    go(page, "Search")
    search(page, "blue")
    page.keyboard.press("y")
    click(page, "Teach this")
    expect(page.locator(".banner")).to_contain_text("This is private.")
    expect(page.locator(".side li", has_text="blue")).to_contain_text("private")
    click(page, "Make it a tag")
    expect(page.locator(".banner")).to_have_count(0)
    assert [own.name for own in library.concepts()] == ["blue", "red"]


def test_a_rejected_tag_stays_and_can_be_changed(page, serve, library):
    first, second, *_ = of_color(library, "red")
    library.label({first: {"warm": False}, second: "warm"})
    serve(library)
    open_picture(page, first)
    expect(page.locator(".tag summary")).to_have_text("warmNo")
    click(page, "Yes: warm")
    expect(page.locator(".tag summary")).to_have_text("warmYes")
    assert answers(library, "warm")[first]


def test_pictures_without_a_class_and_a_class_without_examples_are_shown(page, serve, library):
    hue, stray = color_classes(library, "red", "green", "blue"), of_color(library, "yellow")[0]
    for name in hue.names:
        hue.feedback(name, irrelevant=stray)
    hue.feedback("blue", clear=of_color(library, "blue")[0])
    serve(library, view="classes")
    expect_counts(page, hue.counts() | {"No class": 1})
    choose(page, "blue")
    expect(page.locator(".banner")).to_contain_text("no examples yet")
    choose(page, "No class")
    assert shown(page) == [stray]
    open_picture(page, stray)
    expect(page.locator(".facts")).to_contain_text("every one has rejected it")
    click(page, "Confirm")
    saved(page)
    assert hue.assign(stray) == ["red"]


def test_thumbnails_are_kept_sealed_and_mend_after_a_restart(page, serve, intercept, library):
    first = serve(library, visit=False)
    release = intercept("thumbnail", lambda route: route.abort())
    page.goto(f"{first.url}&view=search")
    expect(page.locator(".absent")).to_have_count(20)
    first.close()
    release()
    second = serve(library, first.port)
    expect(page.locator(".card .picture img")).to_have_count(20)

    cached = """(await (await caches.open("mimsi-thumbnails")).matchAll())"""
    page.evaluate(f"async () => {{ while ({cached}.length < 20) await new Promise(requestAnimationFrame) }}")
    assert not any("JFIF" in text for text in page.evaluate(f"async () => Promise.all({cached}.map(r => r.text()))"))
    other, fetched = page.context.new_page(), []
    other.on("request", lambda request: fetched.append(request.url.rpartition("/")[2]))
    other.goto(second.url)
    search(other, "red")
    wait_for_pictures(other)
    assert "query" in fetched and "thumbnail" not in fetched


def test_corrected_cells_take_their_class_on_the_page_and_in_the_geotiff(page, serve, tmp_path):
    rasterio = pytest.importorskip("rasterio")
    pixels = np.hstack([picture(color, size=(96, 96)) for color in ("green", "blue")])
    grid = {"crs": "EPSG:32639", "transform": rasterio.Affine(10, 0, 500_000, 0, -10, 3_950_000)}
    scene = tmp_path / "scene.tif"
    with rasterio.open(scene, "w", width=192, height=96, count=3, dtype="uint8", photometric="rgb", **grid) as file:
        file.write(pixels.transpose(2, 0, 1))
    with Index.create(tmp_path / "land.mimsi", ColorEncoder()) as index:
        index.add(scene, tiles=32)
        seeds = {"forest": index.tiles_at(scene, 5, 5), "water": index.tiles_at(scene, 190, 5)}
        index.create_clusters("land", seeds | {"town": index.tiles_at(scene, 5, 90)})
        server = serve(index, view="map")
        corrections = {(2, 3): "water", (3, 9): "forest", (4, 10): "town"}
        for (row, column), name in corrections.items():
            area = page.locator(".scene").bounding_box()
            x, y = (column + 0.5) / 12 * area["width"], (row + 0.5) / 6 * area["height"]
            page.locator(".scene").click(position={"x": x, "y": y})
            page.get_by_label("Class in land").select_option(label=name)
            click(page, "Confirm")
            saved(page)
            page.keyboard.press("Escape")

        height, width, values = page.locator(".scene canvas").evaluate(_CELLS)
        page.locator("summary", has_text="Download the map").click()
        with page.expect_download() as download:
            click(page, "GeoTIFF")
        with rasterio.open(download.value.path()) as exported:
            classes, palette, names = exported.read(1), exported.colormap(1), exported.tags(1)
            assert exported.bounds == (500_000, 3_949_040, 501_920, 3_950_000)
        assert {cell: names[f"CLASS_{classes[cell]}"] for cell in corrections} == corrections
        assert np.reshape(values, (height, width, 4)).tolist() == [[list(palette[v]) for v in row] for row in classes]
        server.close()


def test_scenes_of_one_name_are_told_apart(page, serve, tmp_path):
    with Index.create(tmp_path / "land.mimsi", ColorEncoder()) as index:
        for year, color in (("2020", "green"), ("2024", "blue")):
            (tmp_path / year).mkdir()
            picture(color).save(tmp_path / year / "scene.png")
            index.add(tmp_path / year / "scene.png", tiles=32)
        index.create_clusters("land", {"forest": index.ids()[0], "water": index.ids()[-1]})
        server = serve(index, view="map")
        expect(page.get_by_label("Scene").locator("option")).to_have_text(["2020/scene.png", "2024/scene.png"])
        page.get_by_label("Scene").select_option(label="2024/scene.png")
        expect(page.locator(".legend")).to_have_text("forest0%water100%")
        server.close()
