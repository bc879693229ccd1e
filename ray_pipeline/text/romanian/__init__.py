"""How Romanian is read aloud."""
