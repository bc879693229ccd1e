# Needs no GPU and no token. Speakers are off.
transcriber:
  model: openai/whisper-small
diarization:
  model: null
