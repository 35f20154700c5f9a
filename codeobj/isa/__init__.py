"""Machine code: generated tables, decoding, printing, register use and control flow."""
