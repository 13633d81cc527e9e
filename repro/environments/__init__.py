"""Builds and caches the Python environments that scripts run in."""
