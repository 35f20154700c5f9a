"""Measuring and comparing kernels."""
