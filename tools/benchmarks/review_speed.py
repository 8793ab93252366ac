"""How fast the review page shows thumbnails and takes answers, in Chromium.

python -m tools.benchmarks.review_speed
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, BrowserContext

from mimsi_index import Index
from mimsi_index.review import ReviewServer
from tools.browser import chromium, search, wait_for_pictures
from tools.data import datasets
from tools.data.large_files import large_files
from tools.report import table

PHOTOGRAPHS = 60
ANSWERS = 50
WORD = "tiger"
WINDOW = {"width": 1440, "height": 900}

# Milliseconds from the start of the navigation to the first frame in which every picture is there.
_ALL_SHOWN = f"""
    const check = () => document.querySelectorAll(".picture:not([hidden])").length === {PHOTOGRAPHS}
        ? (window.allShown = performance.now()) : requestAnimationFrame(check);
    check();
"""
# Milliseconds from the next key to the save, and to the grid standing still with the picture at the cursor shown.
_ROUND = """() => { window.round = new Promise(resolve => addEventListener("keydown", ({timeStamp}) => {
    let saved;
    const check = () => {
        if (document.querySelector("#saving.saved")) saved ??= performance.now() - timeStamp;
        if (saved && document.querySelector("[aria-busy=false] .cursor .picture:not([hidden])")) {
            resolve([saved, performance.now() - timeStamp]);
        } else requestAnimationFrame(check);
    };
    check();
}, {once: true})); }"""


def visit(profile: BrowserContext, server: ReviewServer) -> float:
    """Seconds to show the page in a new tab."""
    with profile.new_page() as tab:
        tab.add_init_script(_ALL_SHOWN)
        tab.goto(f"{server.url}&view=search")
        seconds = tab.wait_for_function("() => window.allShown", polling=200).json_value() / 1000
        tab.wait_for_timeout(1000)  # the browser is still storing the last thumbnails
    return seconds


def thumbnails(browser: Browser, folder: Path) -> None:
    pictures, rows = large_files(PHOTOGRAPHS), []
    with Index.create(folder / "large.mimsi", "classic") as index:
        index.add(pictures)
        usual, other = browser.new_context(viewport=WINDOW), browser.new_context(viewport=WINDOW)
        with ReviewServer(index, 0) as server:
            rows.append(("the first time", visit(usual, server)))
            rows.append(("again", statistics.median(visit(usual, server) for _ in range(3))))
            rows.append(("again, in a browser that has not seen them", visit(other, server)))
        with ReviewServer(index, server.port) as restarted:
            rows.append(("again, after a restart of the server", visit(usual, restarted)))
    megabytes = statistics.mean(path.stat().st_size for path in pictures) / 1e6
    table(f"{PHOTOGRAPHS} thumbnails of 12-megapixel JPEGs of {megabytes:.1f} MB", ("seen", "seconds"), rows, 2)


def answers(browser: Browser, folder: Path) -> None:
    """Each key waits for the round before it, and follows the data set's keywords."""
    corel = datasets.corel5k()
    paths = dict(zip(corel.ids, corel.paths, strict=True))
    relevant = {name for name, words in zip(corel.ids, corel.keywords, strict=True) if WORD in words}
    datasets.fresh_index(folder / "corel.mimsi", corel).close()
    with Index.open(folder / "corel.mimsi", loader=paths.get) as index, ReviewServer(index, 0) as server:
        page, rounds = browser.new_page(viewport=WINDOW), []
        page.goto(server.url)
        search(page, WORD)
        wait_for_pictures(page)
        start = time.perf_counter()
        for _ in range(ANSWERS):
            key = "y" if page.locator(".cursor").get_attribute("data-id") in relevant else "n"
            page.evaluate(_ROUND)
            page.keyboard.press(key)
            rounds.append(page.evaluate("() => window.round"))
        seconds = time.perf_counter() - start
        assert len(index.judgments(WORD)) == ANSWERS
    rows = zip(("saved", "re-ranked, next picture shown"), np.median(rounds, 0), np.max(rounds, 0), strict=True)
    title = f"{ANSWERS} answers by keyboard on {len(corel):,} images took {seconds:.1f} s"
    table(title, ("from the key to", "median ms", "slowest ms"), rows, 0)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        thumbnails(browser, Path(folder))
        answers(browser, Path(folder))


if __name__ == "__main__":
    main()
