"""What "the bug shows" means for one report, and whether a run shows it."""
