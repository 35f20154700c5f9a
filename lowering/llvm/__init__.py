"""LLVM IR as a front end."""
