"""Assembly to a relocatable object, by the LLVM assembler that the extra `asm` brings."""
