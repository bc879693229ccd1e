"""Error rates, intervals and error kinds."""
