# HAM10000, which is for non-commercial use only, as is a model trained on it. It names lesions, not patients.
# It has no augmentation: resampling shifts the early stages' features, and with them the probabilities of served pictures.
name: melanoma
description: Melanoma against all other pigmented lesions
dataset: dermatoscopy
input: {kind: image, size: 224, channels: 3, normalise: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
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
  network: convnext-tiny
  frozen: all
  pool: stages
  dense: [256]
  dropout: [0.3]
training:
  rounds: 10
  epochs: 2
  optimiser: sgd
  learning_rate: 0.05
