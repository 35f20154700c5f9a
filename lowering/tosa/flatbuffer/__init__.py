"""Reads `.tosa` files, the FlatBuffers that Arm's serialisation library writes."""
