# The chest paper's best network, as a baseline, without its contour cropping. The top and the schedule are our choice.
name: chest14-vgg19
description: Fourteen findings in a frontal chest X-ray, by the paper's VGG-19
dataset: chest-xray14
input: {kind: image, size: 224, channels: 1, normalise: per-image}
labels:
  multi: true
  classes: [Atelectasis, Cardiomegaly, Consolidation, Edema, Effusion, Emphysema, Fibrosis, Hernia, Infiltration, Mass,
    Nodule, Pleural_Thickening, Pneumonia, Pneumothorax]
population:
  description: A frontal chest X-ray
  modalities: [CR, DX]
  body_parts: [CHEST]
subgroups: true
model:
  network: vgg19
  frozen: all
  dense: [256]
training:
  rounds: 10
  epochs: 5
  schedule: constant
  balance: none
operating_point: {rule: accuracy}
