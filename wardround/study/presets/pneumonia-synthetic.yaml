# The demo: a small network on drawn phantoms. It knows nothing about real X-rays.
name: pneumonia-synthetic
description: A demonstration, trained on drawn phantoms. It cannot diagnose a patient.
dataset: chest-phantoms
synthetic: true
input: {kind: image, size: 64, channels: 1, normalise: per-image}
labels:
  classes: [normal, pneumonia]
population:
  description: Synthetic chest phantoms, and no patient
model:
  network: cnn
  filters: [8, 16, 32, 48]
training:
  rounds: 6
  epochs: 2
  batch: 16
  learning_rate: 3e-3
  label_smoothing: 0.05
  augmentation: {crop: 0.8, rotation: 5, blur: 0.7, gamma: 1.2, noise: 4}
