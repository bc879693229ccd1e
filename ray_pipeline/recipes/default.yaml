# For GPUs. Parakeet reads first, and Whisper large-v3 checks each clip and words its label.
# Every setting has its default value.
{}
