"""Both papers' experiments. Rewrites the tables and plots of docs/benchmarks/propagation.md and clustering.md.

python -m tools.papers
"""

from tools.papers import clustering, propagation

if __name__ == "__main__":
    propagation.main()
    clustering.main()
