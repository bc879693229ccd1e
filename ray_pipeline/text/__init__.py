"""Normalisation, numbers, sentences and edit alignment."""
