# The chest paper's best network, as a baseline. The top and the schedule are our choice, and each picture has four
# fixed augmented views, where the paper draws a new one every epoch.
name: chest14-vgg19
description: Fourteen findings in a frontal chest X-ray, by the paper's VGG-19
dataset: chest-xray14
input: {kind: image, size: 224, channels: 1, normalise: per-image, crop: bright}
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
  augmentation: {crop: 0.72, rotation: 5, shift: 0.1, shear: 0.1, flip: horizontal}
operating_point: {rule: accuracy}
