"""The collections and the simulated user that the benchmarks, the papers and the demo share."""
