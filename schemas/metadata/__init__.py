"""Metadata as plain documents and as models, with the keys that both have."""
