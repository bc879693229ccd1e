"""The settings of a build as a whole, and the built-in recipes."""
