"""Turns a verdict into text for people."""
