"""Shared numba kernels: linear algebra, the logistic solver and ranking metrics."""
