"""Reading inputs, scanning them, and writing output whole or not at all."""
