"""Reads the text of a report."""
