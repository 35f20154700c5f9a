"""TOSA graphs in MLIR text: reading them, validating them, and lowering them to an `IrModule`."""
