"""The public functions. Import them from `hsamd`."""
