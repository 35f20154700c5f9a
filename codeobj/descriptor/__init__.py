"""Kernel descriptors: their fields, their settings, and what a wave starts with."""
