"""Real models, pictures of text and a Paddle oracle, shared by the tests and the benchmarks.

Models are fetched or exported on first use and kept in $SAMPAN_CACHE, by default ~/.cache/sampan.
"""
