"""The default learner over a stored index: each concept's state, and the rankings that read it."""

from mimsi_index.engine.methods.auto.rankings import (
    advance,
    for_examples,
    for_name,
    for_subject,
    for_subjects,
    solve_in_full,
)
from mimsi_index.engine.methods.auto.texts import text_vectors

__all__ = ["advance", "for_examples", "for_name", "for_subject", "for_subjects", "solve_in_full", "text_vectors"]
