"""Tools for testing kernels, rules and devices."""

from sampan.testing.program import Op, Program

__all__ = ["Op", "Program"]
