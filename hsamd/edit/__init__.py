"""Changing the metadata of a code object or a text."""
