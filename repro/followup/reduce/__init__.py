"""Makes a script smaller, one edit at a time."""
