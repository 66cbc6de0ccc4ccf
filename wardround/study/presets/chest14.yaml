# NIH ChestX-ray14. Its labels are rare, so judge it by AUC: always answering no has a high accuracy.
name: chest14
description: Fourteen findings in a frontal chest X-ray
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
  network: densenet121
  frozen: all
  pool: stages
  dropout: [0.5]
training:
  rounds: 10
  epochs: 2
  optimiser: sgd
  learning_rate: 0.01
  augmentation: {crop: 0.8, rotation: 5, gamma: 1.2}
