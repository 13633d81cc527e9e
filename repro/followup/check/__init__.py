"""Turns a symptom into one statement that fails, and that into a test."""
