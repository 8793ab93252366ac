import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mimsi_index.engine.judgments.votes import Answers, count
from mimsi_index.store.records import CLEAR, NO, YES


def plainly_settled(answers, row, column):
    """True, False or None, by the rules as the manual words them."""
    votes = []
    for user in range(3):
        own = [(time, c, value) for time, (r, c, value, u) in enumerate(answers) if (r, u) == (row, user)]
        latest = {c: (time, value) for time, c, value in own}
        time, chosen = max(((time, c) for time, c, value in own if value == YES), default=(None, None))
        if chosen is not None and latest[chosen][0] == time:
            repeated = latest[column][0] if latest.get(column, (0, YES))[1] == NO else time
            votes.append((max(time, repeated), chosen == column))
        elif latest.get(column, (0, CLEAR))[1] == NO:
            votes.append((latest[column][0], False))
    margin = sum(1 if vote else -1 for _, vote in votes)
    return None if not votes else margin > 0 if margin else max(votes)[1]


@given(st.lists(st.tuples(st.integers(0, 1), *[st.integers(0, 2)] * 3), max_size=24))
@pytest.mark.filterwarnings("error")
def test_counting_equals_the_plain_rules(answers):
    tally = count(Answers(*np.array(answers, np.int64).reshape(-1, 4).T, np.arange(len(answers))), 3)
    assert (tally.no[tally.yes.any(1)].sum(1) == 2).all()
    found = {
        (row, c): bool(tally.yes[i, c])
        for i, row in enumerate(tally.rows)
        for c in range(3)
        if tally.yes[i, c] or tally.no[i, c]
    }
    for row, column in np.ndindex(2, 3):
        assert found.get((row, column)) == plainly_settled(answers, row, column)
