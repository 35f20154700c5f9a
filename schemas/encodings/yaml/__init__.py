"""YAML in LLVM's dialect."""
