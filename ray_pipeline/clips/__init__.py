"""Cutting, agreement between readers, and filters."""
