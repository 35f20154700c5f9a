"""One module for each command. Its docstring is the help text, from which tests run the examples."""
