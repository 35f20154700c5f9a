"""Kernel signatures, and the metadata that follows from them."""
