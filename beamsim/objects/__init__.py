"""How many returns each simulated sensor puts on labelled objects."""
