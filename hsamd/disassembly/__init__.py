"""What `disasm` shows of machine code."""
