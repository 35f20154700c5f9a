"""Reading and writing ELF64, and what AMDGPU adds to it."""
