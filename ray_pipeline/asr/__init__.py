"""The reader protocol and its engines."""
