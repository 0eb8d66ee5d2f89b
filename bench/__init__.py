"""Benchmarks: `python -m bench` races Sampan against its peers, and `python -m bench.profile` times its kernels."""
