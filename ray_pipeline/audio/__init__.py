"""Decoding, loudness, voice activity and quality."""
