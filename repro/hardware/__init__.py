"""Real GPUs: finding one, and confirming a verdict on it."""
