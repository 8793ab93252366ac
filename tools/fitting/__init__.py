"""Fits the weights of the default learner, by simulated teaching. Run it as `python -m tools.fitting`."""
