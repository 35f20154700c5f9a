"""Reading a TOSA graph from MLIR text."""
