"""The Ray Train loop and its model families."""
