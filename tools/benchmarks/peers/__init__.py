"""The other programs that the benchmarks measure mimsi-index against."""
