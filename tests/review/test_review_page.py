"""The review page in a real browser, against a server on loopback."""

import base64
import io
import os
import re

import pytest
from playwright.sync_api import expect

from mimsi_index import Index
from mimsi_index.review import ReviewServer
from tests import review_library
from tests.collection import ColorEncoder, picture
from tools.browser import CHROMIUM, chromium, search, wait_for_pictures

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="there is no chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def library(tmp_path):
    with review_library.create(tmp_path, each=5) as index:
        yield index


@pytest.fixture
def page(browser):
    """Four columns of cards. Fails the test on any script error or breach of the content security policy."""
    problems = []
    with browser.new_context(viewport={"width": 760, "height": 900}) as context:
        context.on("weberror", lambda event: problems.append(event.error))
        context.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
        yield context.new_page()
    assert problems == []


@pytest.fixture
def serve(page):
    """Starts a server, and opens its link unless told not to."""
    servers = []

    def start(index, port=0, *, visit=True, **options):
        servers.append(ReviewServer(index, port, **options))
        if visit:
            page.goto(servers[-1].url)
        return servers[-1]

    yield start
    page.context.close()
    for server in servers:
        server.close()


def shown(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def names(page, count):
    return [name.partition("-")[0] for name in page.locator(".card .name").all_inner_texts()[:count]]


def answers(index, concept=None, **subject):
    return {judgment.id: judgment.relevant for judgment in index.judgments(concept, **subject)}


def saved(page, count):
    expect(page.locator("#saving")).to_have_text(f"{count} saved")
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def test_quick_answers_are_saved_in_order_and_undo_takes_back_only_this_pages(page, serve, library):
    serve(library, user="me")
    search(page, "red")
    assert "token" not in page.url and "red" not in page.url and page.context.cookies() == []
    ids = shown(page)
    for key in ("y", "n", "y", "ArrowLeft", "n"):
        page.keyboard.press(key)
    saved(page, 4)
    assert [(own.relevant, own.user) for own in library.history()] == [(1, "me"), (0, "me"), (1, "me"), (0, "me")]
    library.feedback("red", ids[9], user="me")
    page.keyboard.press("u")
    saved(page, 3)
    expect(page.locator(".cursor")).to_have_attribute("data-answer", "true")
    page.reload()
    click(page, "Undo")
    saved(page, 2)
    assert answers(library, "red") == {ids[0]: True, ids[1]: False, ids[9]: True}

    page.get_by_role("link", name="History").click()
    click(page, "Undo receipt 5")
    expect(page.get_by_role("button", name="Redo receipt 8")).to_be_visible()
    assert ids[9] not in answers(library, "red")


def test_the_ranking_follows_an_answer_but_the_picture_under_the_pointer_stays(page, serve, library, tmp_path):
    serve(library)
    search(page, "thing")
    before = shown(page)
    pointed = page.locator(".card").nth(5)
    pointed.hover()
    place = pointed.bounding_box()
    page.keyboard.type("nny")
    saved(page, 3)
    after = shown(page)
    assert after[:4] == before[:4] and after[5] == before[5] and pointed.bounding_box() == place
    ranking = [hit.id for hit in library.query("thing", 99) if hit.id not in [*before[:4], before[5]]]
    assert [after[4], *after[6:]] == ranking and after != before


def test_answers_survive_a_restart_and_those_that_failed_meanwhile_are_shown_and_then_saved(page, serve, library):
    first = serve(library)
    search(page, "red")
    ids = shown(page)
    page.keyboard.press("y")
    saved(page, 1)
    kept = """async () => Promise.all((await (await caches.open("mimsi-thumbnails")).matchAll()).map(r => r.text()))"""
    wait_for_pictures(page)
    for _ in range(300):
        if len(thumbnails := page.evaluate(kept)) == 20:
            break
        page.wait_for_timeout(100)
    assert [("JFIF" in content) for content in thumbnails] == [False] * 20
    first.close()
    library.close()
    page.keyboard.type("ny")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("2 answers are not saved.*server does not answer"))
    expect(page.locator(".card", has_text="Not saved")).to_have_count(2)

    with review_library.reopen(library) as reopened:
        second = serve(reopened, first.port, visit=False)
        click(page, "Retry")
        expect(page.get_by_role("alert")).to_contain_text("token, which is new at each start")
        assert answers(reopened, "red") == {ids[0]: True}

        tab, fetched = page.context.new_page(), []
        tab.on("request", lambda request: fetched.append(request.url.rpartition("/")[2]))
        tab.goto(second.one_time_url())
        saved(page, 3)
        assert answers(reopened, "red") == {ids[0]: True, ids[1]: False, ids[2]: True}
        search(tab, "red")
        wait_for_pictures(tab)
        assert set(shown(tab)[:2]) == {ids[0], ids[2]} and ids[1] not in shown(tab)
        assert "search" in fetched and "picture" not in fetched

        tab.goto(first.url)  # an old link must not lock out the tabs that work
        page.keyboard.press("n")
        saved(page, 4)
        second.close()


def test_a_refused_answer_holds_back_the_rest_until_it_is_discarded(page, serve, library):
    serve(library)
    search(page, "red")
    ids = shown(page)
    library.remove(ids[0])
    page.keyboard.type("yyn")
    expect(page.get_by_role("alert")).to_contain_text("3 answers are not saved")
    page.keyboard.press("u")
    assert library.history() == []
    click(page, "Discard this one")
    saved(page, 1)
    assert answers(library, "red") == {ids[1]: True}
    expect(page.locator(".card[data-answer=true], .card[data-answer=false]")).to_have_count(1)


def test_search_by_a_result_a_box_and_a_dropped_file(page, serve, library, tmp_path):
    mixed = picture("green", 99)
    mixed.paste(picture("blue", 99, (48, 64)), (48, 0))
    mixed.save(tmp_path / "mixed.png")
    (example,) = library.add(tmp_path / "mixed.png").ids
    serve(library)
    page.locator(".card", has_text="mixed.png").hover()
    click(page, "Find similar to mixed.png")
    page.get_by_role("button", name="Yes: green-0.png").click()
    saved(page, 1)
    assert list(answers(library, like=example).values()) == [True]

    page.locator(".example .plain").click()
    page.locator(".stage .picture").wait_for()
    area = page.locator(".stage .picture").bounding_box()
    page.mouse.move(area["x"] + 0.6 * area["width"], area["y"] + 0.2 * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + area["width"] + 30, area["y"] + 0.8 * area["height"])
    page.mouse.up()
    click(page, "Search this box")
    page.locator("main:has-text('part of') .cursor").wait_for()
    assert set(names(page, 4)) <= {"blue", "mixed"}

    content = io.BytesIO()
    picture("yellow", 99).save(content, "PNG")
    drop = """text => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt())], "outside.png"));
        document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
    }"""
    page.evaluate(drop, base64.b64encode(content.getvalue()).decode())
    page.locator("main:has-text('outside.png') .cursor").wait_for()
    assert names(page, 5) == ["yellow"] * 5
    best = shown(page)[0]
    page.keyboard.press("y")
    page.get_by_label("Name", exact=True).fill("lemons")
    page.keyboard.press("Enter")
    saved(page, 2)
    assert answers(library, "lemons") == {best: True}

    page.locator("input[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"words"})
    expect(page.locator(".empty")).to_contain_text("That did not work")
    page.go_back()
    expect(page.get_by_label("Search words")).to_have_value("lemons")


def test_filters_and_regions(page, serve, library):
    def add_filter(field, test, value):
        click(page, "Filter")
        page.get_by_label("Field", exact=True).select_option(field)
        page.get_by_label("Comparison").select_option(label=test)
        page.get_by_label("Value").fill(value)
        click(page, "Add filter")

    serve(library)
    search(page, "red")
    expect(page.locator(".card .outline").first).to_be_hidden()
    page.keyboard.press("r")
    expect(page.locator(".card .outline").first).to_be_visible()
    add_filter("album", "is not", "zoo")
    expect(page.locator(".card")).to_have_count(8)
    add_filter("n", "is at least", "12")
    expect(page.locator(".card")).to_have_count(4)
    assert set(shown(page)) == set(library.ids({"album": "park", "n": {"$gte": 12}}))
    add_filter("n", "is", "3")
    expect(page.get_by_text("No picture passes these filters")).to_be_visible()


def test_teaching_shows_quality_and_tags_show_reasons(page, serve, library, tmp_path):
    files = tmp_path / "pictures"
    library.feedback("warm", [files / f"red-{n}.png" for n in range(4)], [files / f"blue-{n}.png" for n in range(4)])
    serve(library)
    page.get_by_role("link", name="Teach").click()
    expect(page.locator(".quality")).to_contain_text(re.compile(r"Precision\d+%.*4 yes and 4 no"))
    page.locator(".cursor").wait_for()
    assert shown(page)[0] == library.suggest("warm", 20)[0].id
    green = next(hit.path.name for hit in library.suggest("warm", 20) if "green" in hit.path.name)
    page.locator(".card", has_text=green).get_by_title("No", exact=True).click()
    expect(page.locator(".quality")).to_contain_text("4 yes and 5 no")
    with page.expect_response("**/api/define"):
        page.get_by_label("Tag pictures with it").check()
    assert [concept.name for concept in library.concepts()] == ["warm"]

    page.get_by_role("button", name=re.compile("Open red-")).first.click()
    page.locator("summary", has_text="predicted").click()
    expect(page.locator(".influences figcaption", has_text="Yes").first).to_be_visible()
    page.keyboard.press("y")
    saved(page, 2)
    assert library.judgments("warm")[-1].region is None
    page.keyboard.press("Escape")
    click(page, f"Open {green}")
    page.get_by_label("Add a tag").fill("funny")
    page.keyboard.press("Enter")
    expect(page.locator("summary", has_text="funny")).to_contain_text("answered yes")
    page.keyboard.press("Escape")
    page.get_by_role("group", name="Lists").get_by_role("button", name="Yes").click()
    expect(page.locator(".card[data-answer=true]")).to_have_count(5)


def test_doubtful_members_and_the_class_map(page, serve, tmp_path):
    with Index.create(tmp_path / "scene.mimsi", ColorEncoder()) as index:
        scene, land = review_library.add_scene(index, tmp_path)
        server = serve(index)
        page.locator(".cursor").wait_for()
        page.get_by_role("link", name="Classes").click()
        page.locator("main:has(.question) .cursor").wait_for()  # the cards of the first view stay until these arrive
        doubtful = shown(page)
        assert doubtful == [hit.id for hit in land.review("forest")]
        page.keyboard.press("y")
        saved(page, 1)
        assert doubtful[0] in [own.id for own in land.judgments("forest") if own.relevant]

        page.get_by_role("link", name="Map").click()
        expect(page.locator(".legend")).to_have_text("forest50%water50%")
        area = page.locator(".scene").bounding_box()
        page.locator(".scene").click(position={"x": 0.9 * area["width"], "y": 0.9 * area["height"]})
        page.get_by_label("Class in land").select_option("forest")
        click(page, "Confirm")
        saved(page, 2)
        assert land.assign(index.tiles_at(scene, 120, 60)) == ["forest"]
        expect(page.locator(".legend")).not_to_have_text("forest50%water50%")
        server.close()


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
        expect(page.locator(".card .name").first).to_contain_text(odd)
        page.keyboard.press("Enter")
        expect(page.locator(".details")).to_contain_text(odd * 2)
        expect(page.locator(".details")).to_contain_text(str(2**63 + 1))
        page.keyboard.press("Escape")
        for view, part in (("Teach", ".question"), ("Classes", ".side select"), ("History", "tbody")):
            page.get_by_role("link", name=view).click()
            expect(page.locator(part)).to_contain_text(odd)
            assert page.locator("img[onerror]").count() == 0
        assert page.title() == f"{odd}.mimsi · mimsi"
        server.close()


def test_an_empty_index_and_a_page_without_its_token_say_what_to_do(page, serve, tmp_path):
    with Index.create(tmp_path / "empty.mimsi", "vectors") as index:
        server = serve(index, visit=False)
        page.goto(server.url.partition("#")[0])
        expect(page.get_by_text("This page needs its link")).to_be_visible()
        page.goto(server.url)
        expect(page.get_by_text("no pictures yet")).to_be_visible()
        index.add_vectors(["a", "b"], [[1, 0], [0, 1]])
        click(page, "Look again")
        expect(page.locator(".absent", has_text="loader=")).to_have_count(2)
        page.get_by_label("Search words").fill("tiger")
        page.keyboard.press("Enter")
        expect(page.locator(".empty")).to_contain_text("cannot search by text")
        for view, title in {
            "Teach": "Teach it",
            "Classes": "No cluster",
            "Map": "No tiled",
            "History": "No answers",
        }.items():
            page.get_by_role("link", name=view).click()
            expect(page.locator(".empty h2")).to_contain_text(title)
        server.close()


def test_a_read_only_page_in_a_narrow_window_with_labelled_controls(page, serve, library):
    page.set_viewport_size({"width": 340, "height": 700})
    with review_library.reopen(library, readonly=True) as readonly:
        server = serve(readonly)
        search(page, "red")
        page.keyboard.press("y")
        expect(page.locator("#toast")).to_contain_text("read-only")
        assert page.locator(".card [data-answer]").count() == 0 and library.history() == []
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        controls = re.findall(r"- '?(?:button|link|combobox|textbox|img)\b.*", page.locator("body").aria_snapshot())
        assert len(controls) > 20 and [control for control in controls if '"' not in control] == []
        server.close()
