# The CRoWL method, from "Modern Speech Recognition for Romanian Language":
# speaker turns split at pauses, one reading, and filters on duration and speaking rate.
transcriber:
  model: openai/whisper-large-v3
  beam: 5
validator: null
clips:
  cut: turns
  max_s: 80
  max_pause_s: 0.7
filters:
  max_s: 80
  min_agreement: null
  max_unmatched_words: null
  min_snr_db: null
  max_clipping: null
  max_overlap: null
speakers:
  min_similarity: null
reference:
  enabled: false
