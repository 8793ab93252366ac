"""What a user does on the page, and sees there."""

import base64
import io

from playwright.sync_api import expect

from tools.browser import search, wait_for_pictures
from tools.browser import wait_until_saved as saved

__all__ = ["saved", "search", "wait_for_pictures"]

PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}

_DROP = """([text, name]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([Uint8Array.from(atob(text), c => c.charCodeAt())], name));
    const target = document.querySelector("dialog[open]") ?? document.body;
    target.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def settle(page):
    """Wait until the new view, and its list if it has one, has been drawn."""
    page.locator("main:not([inert]):not(:has([aria-busy=true])) > :not(noscript)").first.wait_for()


def go(page, view):
    page.get_by_role("link", name=view).click()
    settle(page)


def click(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def choose(page, name):
    """An entry of the side list."""
    page.locator(".side li").get_by_title(name, exact=True).click()
    expect(page.locator("main:not([inert]) .side [aria-current=true]")).to_have_attribute("title", name)
    settle(page)


def tab(page, name):
    page.get_by_role("group", name="Lists").get_by_role("button", name=name, exact=True).click()
    expect(page.locator("main:not([inert]) .tabs [aria-pressed=true]")).to_have_text(name)
    settle(page)


def edit(page, item):
    page.locator("summary", has_text="Edit").click()
    click(page, item)


def submit(page, action, **fields):
    """Fill in the open form by the fields' names, and wait until it has been accepted."""
    form = page.locator("dialog.small[open]")
    for name, value in fields.items():
        form.locator(f"[name={name}]").fill(value)
    form.get_by_role("button", name=action, exact=True).click()
    expect(form).to_have_count(0)


def add_filter(page, field, test, value):
    count = page.locator(".chips .chip").count()
    click(page, "Filter")
    page.get_by_label("Field", exact=True).select_option(field)
    page.get_by_label("Comparison").select_option(label=test)
    submit(page, "Add filter", value=value)
    expect(page.locator(".chips .chip")).to_have_count(count + 1)
    settle(page)


def open_picture(page, image_id):
    card(page, image_id).locator(".open").click()
    page.locator(".stage .picture").wait_for()


def draw_box(page, left, top, right, bottom):
    area = page.locator(".stage .picture").bounding_box()
    page.mouse.move(area["x"] + left * area["width"], area["y"] + top * area["height"])
    page.mouse.down()
    page.mouse.move(area["x"] + right * area["width"], area["y"] + bottom * area["height"])
    page.mouse.up()


def drop(page, image, name):
    content = io.BytesIO()
    image.save(content, "PNG")
    page.evaluate(_DROP, [base64.b64encode(content.getvalue()).decode(), name])
    expect(page.locator("main:not([inert]) .example")).to_contain_text(name)
    settle(page)


def card(page, image_id):
    return page.locator(f'.card[data-id="{image_id}"]')


def shown(page):
    return page.locator(".card").evaluate_all("cards => cards.map(card => card.dataset.id)")


def colors(page, count):
    return [name.partition("-")[0] for name in page.locator(".card bdi.name").all_inner_texts()[:count]]


def answers(index, concept=None, **subject):
    return {judgment.id: judgment.relevant for judgment in index.judgments(concept, **subject)}


def of_color(index, color):
    return [name for name in index.ids() if index.get(name).paths[0].name.startswith(color)]


def color_classes(index, *names):
    """The cluster set `hue`, with one example of each colour."""
    return index.create_clusters("hue", {name: of_color(index, name)[0] for name in names})
