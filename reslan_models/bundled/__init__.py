"""The model that comes with the package. docs/bundled.md describes it, and tools/bundled trains it."""
