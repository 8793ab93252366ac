"""Back, reload, and a finger."""

import pytest
from playwright.sync_api import expect

from tests import review_library
from tests.collection import picture
from tests.review.steps import (
    PHONE,
    add_filter,
    card,
    click,
    colors,
    drop,
    go,
    open_picture,
    saved,
    search,
    settle,
    shown,
)


def test_back_and_reload_return_to_the_same_place_far_down_a_list(page, serve, tmp_path):
    with review_library.create(tmp_path, each=25) as index:
        server = serve(index)
        search(page, "red")
        page.keyboard.type("nn")
        saved(page)
        page.locator(".grid-end").scroll_into_view_if_needed()
        expect(page.locator(".card")).to_have_count(100)
        far = page.locator(".card").nth(80)
        far.scroll_into_view_if_needed()
        far.focus()
        ids, place = shown(page), far.bounding_box()

        def assert_same_place():
            expect(page.locator("main:not([inert]) .cursor")).to_have_attribute("data-id", ids[80])
            assert shown(page) == ids and far.bounding_box() == pytest.approx(place, abs=1)

        page.reload()
        assert_same_place()
        page.keyboard.press("s")
        page.locator(".example").wait_for()
        page.go_back()
        expect(page.locator(".example")).to_have_count(0)
        assert_same_place()
        page.keyboard.press("6")
        page.locator(".history").wait_for()
        page.keyboard.press("2")
        assert_same_place()
        server.close()


def test_back_closes_an_open_picture_and_keeps_the_filter(page, serve, library):
    serve(library)
    search(page, "red")
    add_filter(page, "album", "is", "zoo")
    ids = shown(page)
    open_picture(page, ids[1])
    page.go_back()
    expect(page.locator(".detail")).to_have_count(0)
    expect(page.locator(".chip")).to_have_text("album is zoo")
    assert shown(page) == ids

    open_picture(page, ids[1])
    page.keyboard.press("Escape")
    page.wait_for_function("() => !history.state.overlay")
    page.go_back()
    expect(page.locator(".chip")).to_have_count(0)
    expect(page.get_by_label("Search words")).to_have_value("red")


def test_a_search_by_a_file_survives_a_reload_or_says_that_it_did_not(page, serve, library):
    serve(library)
    drop(page, picture("yellow", 99), "outside.png")
    page.reload()
    expect(page.locator(".example img")).to_be_visible()
    page.get_by_label("Search words").press("Enter")
    settle(page)
    assert colors(page, 5) == ["yellow"] * 5
    page.evaluate("() => caches.delete('mimsi-files')")
    page.reload()
    expect(page.locator(".empty")).to_contain_text("no longer has outside.png")


def test_a_file_dropped_on_an_open_picture_closes_it(page, serve, library):
    serve(library)
    search(page, "red")
    open_picture(page, shown(page)[0])
    drop(page, picture("blue", 99), "outside.png")
    expect(page.locator(".detail")).to_have_count(0)
    assert colors(page, 5) == ["blue"] * 5
    page.go_back()
    expect(page.get_by_label("Search words")).to_have_value("red")


def test_the_example_shows_its_thumbnail(page, serve, library):
    serve(library)
    search(page, "red")
    page.evaluate("() => caches.delete('mimsi-thumbnails')")
    page.keyboard.press("s")
    page.locator(".example").wait_for()
    page.reload()
    expect(page.locator(".example img")).to_be_visible()


@pytest.mark.parametrize("device", [PHONE])
def test_a_tap_on_a_cards_corner_opens_it_and_a_finger_draws_a_box(page, serve, library):
    serve(library)
    search(page, "red")
    first = card(page, shown(page)[0]).bounding_box()
    page.touchscreen.tap(first["x"] + first["width"] - 20, first["y"] + 20)
    page.locator(".stage .picture").wait_for()
    expect(page.get_by_label("Search words")).to_have_value("red")

    area, finger = page.locator(".stage .picture").bounding_box(), page.context.new_cdp_session(page)
    for kind, x, y in (("touchStart", 0.2, 0.2), ("touchMove", 0.4, 0.6), ("touchMove", 0.6, 0.9)):
        point = {"x": area["x"] + x * area["width"], "y": area["y"] + y * area["height"]}
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    click(page, "Yes, in this box")
    saved(page)
    assert library.judgments("red")[0].region == pytest.approx((0.2, 0.2, 0.6, 0.9), abs=0.01)


@pytest.mark.parametrize("device", [PHONE])
def test_no_view_is_wider_than_a_phone(page, serve, library, tmp_path):
    review_library.add_scene(library, tmp_path)
    library.feedback("a rather long name for something that is red", library.ids(limit=3))
    serve(library)
    for view in ("Search", "Teach", "Classes", "Map", "History", "Explore"):
        go(page, view)
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["viewport"]["width"], view
