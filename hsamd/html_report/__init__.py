"""The page that `report` writes: its files, and the data that fills it."""
