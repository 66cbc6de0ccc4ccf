# The edge paper's grey DenseNet of depth 60, as a baseline. The size, the growth rate and Adam are our choice.
name: covid-densenet
description: COVID-19 in an adult's frontal chest X-ray, by the paper's small DenseNet
dataset: covid-xray
input: {kind: image, size: 96, channels: 1, normalise: {divide: 255}}
labels:
  classes: [normal, covid]
population:
  description: An adult's frontal chest X-ray
  modalities: [CR, DX]
  body_parts: [CHEST]
model:
  network: densenet60
training:
  rounds: 2
  epochs: 10
  schedule: constant
  balance: none
operating_point: {rule: accuracy}
