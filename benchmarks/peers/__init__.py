"""Other tools doing a build's job, for timing beside it."""
