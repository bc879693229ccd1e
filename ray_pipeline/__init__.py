"""Vorba: from raw recordings to a validated speech corpus and a fine-tuned recogniser."""
