# The paper's recipe, as a baseline. It states no batch size, so this takes 32.
name: bipolar-mlp
description: Response to treatment in synthetic patients with bipolar disorder, by the paper's MLP
dataset: bipolar-synthetic
synthetic: true
input:
  kind: table
  columns:
    - {name: age, unit: years}
    - {name: gender, categories: [female, male]}
    - {name: illness_duration, unit: years}
    - {name: depressive_episodes}
    - {name: manic_episodes}
    - {name: treatment_failures}
    - {name: comorbid_anxiety, categories: [no, yes]}
    - {name: comorbid_substance_use, categories: [no, yes]}
    - {name: family_history, categories: [no, yes]}
    - {name: baseline_mood}
labels:
  classes: [no response, response]
reading:
  label_column: response
  merge: {no response: [no], response: [yes]}
  patient_column: patient
  site_column: hospital
population:
  description: Synthetic adults with bipolar disorder, and no patient
per_site: true
subgroups: true
model:
  network: mlp
  dense: [64, 32]
  dropout: [0, 0.3, 0.2]
training:
  rounds: 15
  epochs: 5
  learning_rate: 1e-3
  schedule: constant
  balance: none
operating_point: {rule: accuracy}
