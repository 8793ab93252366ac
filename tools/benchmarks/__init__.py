"""Benchmarks, each named for what it measures. Run one as `python -m tools.benchmarks.NAME`."""
