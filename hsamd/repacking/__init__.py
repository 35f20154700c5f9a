"""Rewriting the GPU code inside bundles, libraries, wheels and folders."""
