"""The page saves only what was meant, and saves it once."""

import re

import pytest
from playwright.sync_api import expect

from tests import review_library
from tests.review.steps import (
    answers,
    card,
    choose,
    click,
    color_classes,
    draw_box,
    go,
    of_color,
    open_picture,
    saved,
    search,
    settle,
    shown,
    wait_for_pictures,
)


def lose_the_next_reply(intercept, route):
    """The request reaches the server and is committed. Returns a list that then gets its reply."""
    replies = []

    def swallow(intercepted):
        replies.append(intercepted.fetch().json())
        intercepted.abort()

    intercept(route, swallow, once=True)
    return replies


def actions(index):
    return [(receipt.action, receipt.undone) for receipt in index.history()]


def test_quick_answers_are_saved_in_order_and_undo_takes_back_only_this_tabs(page, serve, library):
    serve(library, user="me")
    search(page, "red")
    assert "token" not in page.url and "red" not in page.url and page.context.cookies() == []
    ids = shown(page)
    for key in ("y", "n", "y", "ArrowLeft", "n"):
        page.keyboard.press(key)
    saved(page)
    assert [(own.relevant, own.user) for own in library.history()] == [(1, "me"), (0, "me"), (1, "me"), (0, "me")]
    library.feedback("red", ids[9], user="me")
    page.keyboard.press("u")
    saved(page)
    expect(page.locator(".cursor")).to_have_attribute("data-answer", "true")
    page.reload()
    click(page, "Undo")
    saved(page)
    assert answers(library, "red") == {ids[0]: True, ids[1]: False, ids[9]: True}


def test_a_reply_lost_after_its_commit_leaves_one_receipt(page, serve, intercept, library):
    serve(library)
    search(page, "red")
    lost = lose_the_next_reply(intercept, "feedback")
    page.keyboard.press("y")
    saved(page)
    assert [reply["id"] for reply in lost] == [1] and actions(library) == [("feedback", False)]
    lost = lose_the_next_reply(intercept, "undo")
    page.keyboard.press("u")
    saved(page)
    assert len(lost) == 1 and actions(library) == [("feedback", True), ("undo", False)]
    expect(page.locator(".cursor")).to_have_attribute("data-answer", "null")


@pytest.mark.parametrize("interruption", ["reload", "restart"])
def test_an_interrupted_save_leaves_one_receipt_that_undo_takes_back(page, serve, intercept, library, interruption):
    server = serve(library)
    search(page, "red")
    page.on("dialog", lambda warning: warning.accept())
    held = []

    def hold(request):
        held.append(request)
        page.evaluate("window.isHeld = true")

    intercept("feedback", hold, once=True)
    page.keyboard.press("y")
    page.wait_for_function("() => window.isHeld")
    expect(page.locator("#saving")).to_have_text("Saving…")
    assert held[0].fetch().json()["id"] == 1
    if interruption == "reload":
        page.reload()
    else:
        server.close()
        held[0].abort()
        expect(page.locator("#failure")).to_contain_text("1 answer is not saved")
        page.goto(serve(library, server.port, visit=False).url)
    saved(page)
    click(page, "Undo")
    expect(page.locator("#toast")).to_contain_text("Undid “yes”")
    saved(page)
    assert actions(library) == [("feedback", True), ("undo", False)] and answers(library, "red") == {}


def test_a_double_click_in_the_large_view_does_not_answer_the_next_picture(page, serve, library):
    serve(library)
    search(page, "red")
    wait_for_pictures(page)
    ids = shown(page)
    open_picture(page, ids[0])
    yes = page.locator(".stage").get_by_role("button", name="Yes")
    yes.hover()
    page.mouse.down(click_count=1)
    page.mouse.up(click_count=1)
    saved(page)
    wait_for_pictures(page)  # the slowest double click: the next picture is already there
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.keyboard.press("n")
    saved(page)
    assert answers(library, "red") == {ids[0]: True, ids[1]: False} and len(library.history()) == 2


def test_a_tags_no_and_a_confirm_are_saved_once_however_they_are_repeated(page, serve, library):
    (first, *_), hue = of_color(library, "red"), color_classes(library, "green", "blue")
    library.label({first: "warm"})
    serve(library)
    open_picture(page, first)
    page.get_by_label("Class in hue").select_option(label="blue")
    for name in ("No: warm", "Confirm"):
        page.get_by_role("button", name=name).dblclick()
        saved(page)
        click(page, name)
        saved(page)
    assert [own.action for own in library.history()] == ["create", "label", "feedback", "feedback"]
    assert answers(library, "warm") == {first: False} and hue.assign(first) == ["blue"]


def test_a_double_click_in_history_undoes_one_receipt_and_no_row_moves_under_the_pointer(page, serve, library):
    first, second, third = library.ids(limit=3)
    library.feedback("warm", first, user="me")
    library.feedback("warm", second, user="ann")
    serve(library, user="me", view="history")
    button = page.get_by_role("button", name=re.compile("do receipt 1$"))
    button.hover()
    place = button.bounding_box()
    library.feedback("warm", third, user="ann")
    expect(page.locator(".waiting")).to_contain_text("1 newer receipt")
    button.dblclick(delay=100)
    saved(page)
    assert answers(library, "warm") == {second: True, third: True} and button.bounding_box()["y"] == place["y"]
    page.mouse.move(0, 0)
    expect(page.locator("tbody tr")).to_have_count(4)
    expect(page.locator("tr[data-undone=true] .picture img")).to_be_visible()


def test_after_scrolling_a_key_answers_for_a_picture_in_sight(page, serve, library):
    page.set_viewport_size({"width": 400, "height": 500})
    serve(library)
    search(page, "red")
    first = shown(page)[0]
    page.mouse.move(200, 300)
    page.mouse.wheel(0, 900)
    page.wait_for_function("() => scrollY >= 900")
    expect(page.locator(".cursor")).to_be_in_viewport(ratio=0.4)
    marked = page.locator(".cursor").get_attribute("data-id")
    page.keyboard.press("n")
    saved(page)
    assert answers(library, "red") == {marked: False} and marked != first
    expect(card(page, marked)).to_be_in_viewport()


def test_yes_is_about_the_class_that_was_chosen_in_the_list(page, serve, library):
    hue = color_classes(library, "red", "green", "blue")
    serve(library, view="classes")
    choose(page, "red")
    first, second, *_ = shown(page)
    open_picture(page, first)
    page.get_by_label("Class in hue").select_option(label="blue")
    expect(page.locator(".asked")).to_have_text("Is it “blue”?")
    page.locator(".stage").get_by_role("button", name="Yes").click()
    saved(page)
    expect(page.locator(".asked")).to_have_text("Is it “red”?")
    wait_for_pictures(page)
    page.get_by_label("Class in hue").select_option(label="green")
    page.keyboard.press("y")
    saved(page)
    assert hue.assign([first, second]) == ["blue", "green"]
    expect(card(page, first).locator(".score")).to_have_text("No · blue")


def test_the_old_class_takes_no_answer_while_the_new_one_loads(page, serve, intercept, library):
    color_classes(library, "red", "green")
    serve(library, view="classes")
    choose(page, "red")
    old = page.locator(".cursor").get_by_title("Yes").bounding_box()
    held = []
    release = intercept("definitions", lambda route: held.append(route))
    page.locator(".side li").get_by_title("green").click()
    page.locator("main[inert]").wait_for()
    page.keyboard.press("y")
    page.mouse.click(old["x"] + 5, old["y"] + 5)
    expect(page.locator("#undo")).to_be_disabled()
    release()
    for route in held:
        route.continue_()
    settle(page)
    expect(page.locator(".question")).to_have_text("Is it “green”?")
    assert len(library.history()) == 1


def test_a_box_is_stored_for_a_concept_and_a_class_says_that_it_takes_none(page, serve, library):
    color_classes(library, "red", "green")
    serve(library)
    search(page, "red")
    open_picture(page, shown(page)[0])
    draw_box(page, 0.25, 0.25, 0.75, 0.5)
    click(page, "Yes, in this box")
    saved(page)
    assert library.judgments("red")[0].region == pytest.approx((0.25, 0.25, 0.75, 0.5), abs=0.01)
    page.keyboard.press("Escape")
    go(page, "Classes")
    open_picture(page, shown(page)[0])
    draw_box(page, 0.25, 0.25, 0.75, 0.5)
    expect(page.locator(".stage")).to_contain_text(re.compile("A class is about the whole picture.*Yes, whole picture"))


@pytest.mark.parametrize("redone", ["in History", "elsewhere"])
def test_undo_after_a_redo_takes_back_the_same_answer(page, serve, library, redone):
    serve(library)
    search(page, "red")
    first, second, *_ = shown(page)
    page.keyboard.type("yyu")
    saved(page)
    if redone == "elsewhere":
        library.undo(3)
        expect(card(page, second)).to_have_attribute("data-answer", "true")
        expect(page.locator("#undo")).to_have_attribute("title", re.compile(library.get(second).paths[0].name))
    else:
        go(page, "History")
        click(page, "Redo receipt 2")
    page.keyboard.press("u")
    saved(page)
    assert answers(library, "red") == {first: True} and len(library.history()) == 5


def test_undoing_what_was_undone_elsewhere_changes_nothing_and_blocks_nothing(page, serve, library):
    serve(library)
    search(page, "red")
    first, second, *_ = shown(page)
    page.keyboard.type("yy")
    saved(page)
    library.undo(2)
    page.keyboard.press("u")
    expect(page.locator("#toast")).to_contain_text(re.compile("Nothing was changed.*already undone"))
    assert answers(library, "red") == {first: True}
    page.keyboard.press("n")
    saved(page)
    assert answers(library, "red") == {first: True, second: False}


def test_an_answer_that_follows_the_undo_of_a_concepts_only_one_is_saved(page, serve, library):
    serve(library)
    search(page, "red")
    first = shown(page)[0]
    page.keyboard.press("y")
    saved(page)
    page.keyboard.type("un")
    saved(page)
    assert answers(library, "red") == {first: False}


def test_a_refused_answer_is_shown_and_holds_back_no_other(page, serve, intercept, library):
    serve(library)
    search(page, "red")
    ids = shown(page)
    intercept("images", lambda route: route.abort())  # the page must not learn of the removal first
    library.remove(ids[0])
    page.keyboard.type("yn")
    expect(page.locator("#failure")).to_contain_text(re.compile("1 answer is not saved.*was removed"))
    expect(card(page, ids[1]).locator(".score")).to_have_text("No")
    expect(card(page, ids[0]).locator(".score")).to_have_text("Not saved")
    click(page, "Discard")
    saved(page)
    assert answers(library, "red") == {ids[1]: False}


def test_held_answers_keep_their_user_and_outlast_every_tab(page, serve, library):
    first = serve(library, user="ann")
    search(page, "red")
    ids = shown(page)
    first.close()
    page.keyboard.type("yn")
    expect(page.locator("#failure")).to_contain_text(re.compile("2 answers are not saved.*server does not answer"))
    expect(page.locator(".card", has_text="Not saved")).to_have_count(2)

    second = serve(library, first.port, user="bob", visit=False)
    page.on("dialog", lambda warning: warning.accept())
    page.reload()
    expect(page.locator(".empty")).to_contain_text(re.compile("needs its link.*2 answers are not saved"))
    page.locator(".empty h2").click()
    with page.expect_event("close"), page.expect_event("dialog") as warning:
        page.close(run_before_unload=True)
    assert warning.value.type == "beforeunload" and library.history() == []

    tab = page.context.new_page()
    tab.goto(second.url)
    saved(tab)
    search(tab, "blue")
    tab.keyboard.press("y")
    saved(tab)
    assert [receipt.user for receipt in library.history()] == ["ann", "ann", "bob"]
    assert answers(library, "red") == {ids[0]: True, ids[1]: False}


def test_an_open_tab_carries_on_after_a_restart_under_the_new_name(page, serve, library):
    first = serve(library, user="ann")
    search(page, "red")
    first.close()
    library.close()
    page.keyboard.press("y")
    expect(page.locator("#failure")).to_contain_text("server does not answer")
    with review_library.reopen(library) as reopened:
        second = serve(reopened, first.port, user="bob", visit=False)
        click(page, "Retry")
        expect(page.locator("#failure")).to_contain_text("token, which is new at each start")
        tab = page.context.new_page()
        tab.goto(second.one_time_url())
        saved(page)
        expect(page.locator("#index-facts")).to_contain_text("bob")
        tab.goto(first.url)  # an old link must not lock out the tabs that work
        page.keyboard.press("n")
        saved(page)
        assert [receipt.user for receipt in reopened.history()] == ["ann", "bob"]
        page.keyboard.type("uu")  # whichever tab sent the first
        saved(page)
        assert answers(reopened, "red") == {} and len(reopened.history()) == 4
        second.close()


def test_held_answers_never_reach_another_index_on_the_same_port(page, serve, library, tmp_path):
    first = serve(library)
    search(page, "red")
    first.close()
    page.keyboard.press("y")
    (tmp_path / "other").mkdir()
    with review_library.create(tmp_path / "other", each=5) as other:
        second = serve(other, first.port, visit=False)
        page.goto(second.url)
        expect(page.locator("#failure")).to_contain_text("another index")
        assert other.history() == []
        second.close()


def test_the_one_time_link_admits_one_browser(page, browser, serve, library):
    link = serve(library, visit=False).one_time_url()
    page.goto(link)
    expect(page.locator("#index-facts")).to_have_text("20 pictures")
    assert "token" not in page.url
    page.reload()
    expect(page.locator("#index-facts")).to_have_text("20 pictures")
    with browser.new_context() as stranger:
        other = stranger.new_page()
        other.goto(link)
        expect(other.get_by_text("This page needs its link")).to_be_visible()
