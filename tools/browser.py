"""The system's Chromium under Playwright, for the review page's tests, timings and screenshot."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")

_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium() -> Iterator[Browser]:
    if CHROMIUM is None:
        raise SystemExit("Install Chromium: there is no `chromium` on the PATH.")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE) as browser,
    ):
        yield browser


def search(page: Page, words: str) -> None:
    """Type a search, and wait for its results."""
    page.locator("main:not([inert])").get_by_label("Search words").fill(words)
    page.keyboard.press("Enter")
    page.locator("main:not([inert]):has(.key-hints) .card.cursor:focus").wait_for()


def wait_until_saved(page: Page) -> None:
    """Until every answer is stored and read back, and the ranking has followed."""
    page.locator("body:has(#saving.saved):not(:has([aria-busy=true]))").wait_for()


def wait_for_pictures(page: Page) -> None:
    """Until every frame shows its picture, or says why it cannot."""
    page.locator(".frame").first.wait_for(state="attached")
    page.locator(".picture[hidden]").first.wait_for(state="detached")
