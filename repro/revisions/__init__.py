"""Runs a reproduction on the two sides of a change. Knows commits and their archives, and nothing of GitHub."""
