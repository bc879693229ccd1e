# NeMo's multilingual hybrid FastConformer, with a new subword vocabulary.
model:
  family: fastconformer
data:
  step_s: 960
  # This encoder pads its batches, so it sorts more clips at a time.
  window_batches: 64
optimizer:
  decay: cosine
  betas: [0.9, 0.98]
  weight_decay: 0.001
