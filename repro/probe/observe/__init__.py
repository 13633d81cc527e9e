"""Runs the script and records what it prints, compares and raises."""
