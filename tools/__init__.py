"""Programs for developers, which are not installed with the package.

benchmarks/  speed, memory and quality, beside peers
papers/      the experiments of the two papers
soak/        long trials of durability
data/        the collections that all of them use
"""
