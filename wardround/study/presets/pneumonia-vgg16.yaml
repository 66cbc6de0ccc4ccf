# The pneumonia paper's frozen VGG-16, as a baseline. The top's width and the patience are our choice, and each picture
# has two fixed augmented views, where the paper draws a new one every epoch.
name: pneumonia-vgg16
description: Pneumonia in a child's chest X-ray, by the paper's frozen VGG-16
dataset: chest-xray
input: {kind: image, size: 224, channels: 3, normalise: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}}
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
  network: vgg16
  frozen: all
  pool: flatten
  dense: [128]
  dropout: [0, 0.5]
training:
  learning_rate: 0.001
  views: 2
  strategy: {name: fedavg, weighting: equal}
  rounds: 10
  epochs: 5
  optimiser: sgd
  schedule: constant
  balance: none
  patience: 3
  augmentation: {crop: 0.64, rotation: 10, shift: 0.2, shear: 0.2, flip: horizontal}
operating_point: {rule: accuracy}
