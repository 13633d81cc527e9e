"""One file per cause: the cells it needs and the evidence that proves or excludes it."""
