"""Where metadata is stored: ELF, notes, kernel descriptors and containers."""
