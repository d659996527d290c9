"""`make gpu-check`: try everything that uses a GPU, on the demo alone, and write one report to send us."""
