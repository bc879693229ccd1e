# The method of the data set eduardem/romanian-speech-v2, for speech synthesis:
# short sentences at the source's own rate, each read twice by the same Whisper.
inputs:
  min_file_s: 10
audio:
  keep_source_rate: true
  loudness_lufs: null
diarization:
  model: null
  embedders:
    - {model: Jenthe/ECAPA2, kind: torchscript, file: ecapa2.pt}
    - {model: Wespeaker/wespeaker-voxceleb-resnet293-LM, kind: onnx, file: voxceleb_resnet293_LM.onnx}
transcriber:
  model: openai/whisper-large-v3
  beam: 5
validator:
  model: openai/whisper-large-v3
  beam: 5
clips:
  max_s: 15
  max_pause_s: 2
  append_silence_s: 0.3
  wording: transcriber
filters:
  max_s: 15
  min_words: 2
  min_agreement: 0.96
  max_unmatched_words: 0
  min_cps: null
  max_cps: null
  max_overlap: null
speakers:
  scaled_threshold: 0.25
  min_score: 60
  min_files: 2
reference:
  enabled: false
