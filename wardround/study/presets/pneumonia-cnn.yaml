# The pneumonia paper's CNN, as a baseline. The widths and the patience are our choice, and batch norm comes before
# each ReLU here, where the paper puts it after the pooling.
name: pneumonia-cnn
description: Pneumonia in a child's chest X-ray, by the paper's small CNN
dataset: chest-xray
input: {kind: image, size: 150, channels: 1, normalise: {divide: 255}}
labels:
  classes: [normal, pneumonia]
reading:
  patient_pattern: '^(?:person\d+_(?:bacteria|virus)|(?:NORMAL2-)?IM-\d+|(?:BACTERIA|VIRUS|NORMAL)-\d+)'
population:
  description: Children aged one to five, in a frontal chest X-ray
  modalities: [CR, DX]
  body_parts: [CHEST]
  max_age: 17
model:
  network: cnn
  filters: [16, 32, 64]
  pool: flatten
  dense: [64]
  dropout: [0.5, 0.5]
training:
  learning_rate: 0.01
  strategy: {name: fedavg, weighting: equal}
  rounds: 10
  epochs: 5
  optimiser: sgd
  schedule: constant
  balance: none
  patience: 3
  augmentation: {crop: 0.64, rotation: 10, shift: 0.2, shear: 0.2, flip: horizontal}
operating_point: {rule: accuracy}
