import pytest

from mimsi_index.review import ReviewServer
from tests import review_library
from tests.review.firefox import ENTER, ESCAPE, FIREFOX, firefox
from tests.review.steps import answers

SAVED = "body:has(#saving.saved):not(:has([aria-busy=true]))"


@pytest.mark.skipif(FIREFOX is None, reason="there is no firefox on the PATH")
def test_the_main_flow_in_firefox(library, tmp_path):
    review_library.add_scene(library, tmp_path)
    with ReviewServer(library, 0, user="fox") as server, firefox(tmp_path / "profile") as tab:
        tab.command("Navigate", url=server.one_time_url())
        tab.find(".topic .picture:not([hidden])")
        tab.click("#words")
        tab.type("red" + ENTER)
        tab.find(".card.cursor:focus .picture:not([hidden])")
        ids = tab.evaluate("[...document.querySelectorAll('.card')].map(card => card.dataset.id)")
        tab.type("ynyu")
        tab.find(SAVED)
        assert answers(library, "red") == {ids[0]: True, ids[1]: False}

        tab.type(ENTER)
        tab.drag(".stage .picture:not([hidden])", 80, 60)
        tab.click(".stage button[data-answer=true]", times=2)
        tab.find(SAVED)
        assert answers(library, "red") == {ids[0]: True, ids[1]: False, ids[2]: True}
        assert library.judgments("red")[-1].region[:2] == pytest.approx((0.5, 0.5), abs=0.02)
        tab.type(ESCAPE)
        tab.find("body:not(:has(.detail))")

        tab.command("Refresh")
        tab.find(f'.card[data-id="{ids[1]}"][data-answer=false]')
        for view, part in (("teach", ".quality .figure"), ("classes", ".guess"), ("map", ".scene img:not([hidden])")):
            tab.click(f'nav [href="#{view}"]')
            tab.find(part)
        tab.click('nav [href="#history"]')
        tab.click("[aria-label='Undo receipt 2']")
        tab.find("[aria-label='Redo receipt 2']")
        assert answers(library, "red") == {ids[1]: False, ids[2]: True}
        assert {receipt.user for receipt in library.history("red")} == {"fox"}
