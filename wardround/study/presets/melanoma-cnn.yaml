# The melanoma paper's CNN, as a baseline; the size, rounds and patience are our choice. The paper first trains a base
# model. To follow it, run this once on one site, and again with training.start_from=melanoma-cnn:1 and model.frozen=3.
name: melanoma-cnn
description: Melanoma against all other pigmented lesions, by the paper's CNN
dataset: dermatoscopy
input: {kind: image, size: 128, channels: 3, normalise: {divide: 255}}
labels:
  classes: [other, melanoma]
reading:
  label_column: dx
  merge: {other: [nv, bkl, bcc, akiec, vasc, df], melanoma: [mel]}
  patient_column: lesion_id
population:
  description: A pigmented skin lesion, through a dermatoscope
subgroups: true
model:
  network: cnn
  filters: [32, 64, 128, 256]
  dense: [128, 64]
  dropout: [0, 0.5, 0.5]
training:
  rounds: 15
  epochs: 1
  learning_rate: 1e-4
  schedule: plateau
  patience: 5
  augmentation: {crop: 0.64, rotation: 20, shift: 0.1, shear: 0.1, flip: horizontal}
operating_point: {rule: f1}
