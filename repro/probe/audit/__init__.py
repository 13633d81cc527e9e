"""Checks each operator on its own inputs, for any framework."""
