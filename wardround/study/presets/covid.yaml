# Where the two classes come from different hospitals, as in most public sets, a score says nothing about the lungs.
name: covid
description: COVID-19 in an adult's frontal chest X-ray
dataset: covid-xray
input: {kind: image, size: 96, channels: 1, normalise: per-image}
labels:
  classes: [normal, covid]
population:
  description: An adult's frontal chest X-ray
  modalities: [CR, DX]
  body_parts: [CHEST]
model:
  network: resnet18
training:
  method: closed-form
  views: 2
  augmentation: {crop: 0.6, rotation: 8, blur: 1.0, gamma: 1.4, noise: 4}
