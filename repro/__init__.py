"""The engine: a report goes in, a verdict comes out."""
