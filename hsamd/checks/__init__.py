"""The rules of `check`. Each is a small function, registered in the module of what it looks at."""
