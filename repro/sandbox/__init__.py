"""Confined, bounded runs."""
