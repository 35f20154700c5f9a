"""Files that hold other files: the tree that describes them, a module for each format, and the walk through them."""
