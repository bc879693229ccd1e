# XLS-R 300M with a character CTC head. These are the defaults of every setting.
model:
  family: xlsr
