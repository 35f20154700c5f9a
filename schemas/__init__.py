"""What metadata is: documents, models, their encodings, the GPU table and target IDs. No ELF."""
