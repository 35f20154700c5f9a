"""The public classes, and a module for each command, named after it. Import their names from `hsamd`."""
