"""What the host knows of each framework: its switches and their defaults by version."""
