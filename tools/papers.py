"""Both papers' experiments. Rewrites the tables and plots of docs/benchmarks/propagation.md and clustering.md.

python -m tools.papers
"""

from tools import paper1, paper2

if __name__ == "__main__":
    paper1.main()
    paper2.main()
