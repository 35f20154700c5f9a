"""GPUs: their names, what they can do, and how many waves they run."""
