"""Kernel specs, and the metadata and descriptors that follow from them."""
