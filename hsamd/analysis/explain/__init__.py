"""What `explain` finds out about one kernel, from its machine code. Start with `explainer.py`."""
