"""Whether some judged images could be a random sample of the collection."""

from __future__ import annotations

import numpy as np

from mimsi_index.arrays import Mask, Rows, Vector

FEWEST = 30  # answers; fewer would pass any test
_SIGNIFICANCE = 0.005


def looks_random(scores: Vector, tags: Rows | Mask, other_scores: Vector, other_tags: Rows | Mask) -> bool:
    """Compares the held-out scores and tags of the judged images with those of random other images.

    Answers to a search or to `suggest` crowd at the top of the ranking, so they fail by far. The Kolmogorov-Smirnov
    test is blind to a few too many at the very top, which is what the test on the tags is for.
    """
    from scipy import stats

    if len(scores) < FEWEST or not len(other_scores):
        return False
    classes = np.union1d(tags, other_tags)
    table = [(own[:, None] == classes).sum(0) for own in (tags, other_tags)]
    by_scores = stats.ks_2samp(scores, other_scores, method="asymp").pvalue
    return bool(min(by_scores, stats.chi2_contingency(table).pvalue) > _SIGNIFICANCE)
