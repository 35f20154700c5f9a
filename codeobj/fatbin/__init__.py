"""Giving a linked host file other bundles: finding what points at them, and making or freeing room."""
