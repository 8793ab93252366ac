"""The review page in a real browser, against a server on loopback. All the tests share one browser."""

import pytest
from playwright.sync_api import expect

from mimsi_index.review import ReviewServer
from tests import review_library
from tests.review.steps import settle
from tools.browser import CHROMIUM, chromium

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if CHROMIUM is None:
        pytest.skip("there is no chromium on the PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def library(tmp_path):
    with review_library.create(tmp_path, each=5) as index:
        yield index


@pytest.fixture
def device():
    """Four columns of cards."""
    return {"viewport": {"width": 760, "height": 900}}


@pytest.fixture
def page(browser, device):
    """Fails the test on any script error or breach of the content security policy."""
    problems = []
    with browser.new_context(**device) as context:
        context.on("weberror", lambda event: problems.append(event.error))
        context.on("console", lambda message: "Policy" in message.text and problems.append(message.text))
        yield context.new_page()
    assert problems == []


@pytest.fixture
def serve(page):
    """Starts a server, and opens its link unless told not to."""
    servers = []

    def start(index, port=0, *, visit=True, view="search", **options):
        servers.append(ReviewServer(index, port, **options))
        if visit:
            page.goto(f"{servers[-1].url}&view={view}")
            settle(page)
        return servers[-1]

    yield start
    page.context.close()
    for server in servers:
        server.close()


@pytest.fixture
def intercept(page):
    """Gives the page's requests for a route to a handler, until the function that it returns is called.

    Interception is on from before the page loads to the end, since a request can miss a switch, or hang at one.
    """
    handlers = {}

    def dispatch(request):
        route = request.request.url.rpartition("/")[2]
        handler, once = handlers.get(route, (None, False))
        if once:
            del handlers[route]
        return handler(request) if handler else request.continue_()

    def start(route, handler, *, once=False):
        handlers[route] = handler, once
        return lambda: handlers.pop(route)

    page.route("**/v1/*/**", dispatch)
    return start
