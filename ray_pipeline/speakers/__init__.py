"""Diarization, embeddings and clustering."""
