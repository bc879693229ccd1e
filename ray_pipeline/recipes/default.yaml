# For GPUs: Whisper large-v3, Parakeet and pyannote. Every setting has its default value.
{}
