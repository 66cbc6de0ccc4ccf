# Kermany et al.'s paediatric chest X-rays: a pretrained ResNet-18, fine-tuned whole.
name: pneumonia
description: Pneumonia in a child's frontal chest X-ray
dataset: chest-xray
input: {kind: image, size: 96, channels: 1, normalise: per-image}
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
  network: resnet18
training:
  rounds: 15
  epochs: 0.3
  learning_rate: 5e-4
  label_smoothing: 0.05
  augmentation: {crop: 0.35, rotation: 12, blur: 1.0, gamma: 1.65, contrast: 0.4, brightness: 0.15, noise: 6}
