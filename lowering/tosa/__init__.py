"""TOSA graphs: reading them, validating them, and lowering them to an `IrModule`."""
