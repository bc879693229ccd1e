# Needs no GPU and no token. Speakers are off.
# Parakeet makes far fewer mistakes than whisper-small, so its wording is kept, and a small
# difference between the two is usually Whisper's.
validator:
  model: openai/whisper-small
clips:
  wording: transcriber
  restore_letters: true
filters:
  min_agreement: 0.93
diarization:
  model: null
