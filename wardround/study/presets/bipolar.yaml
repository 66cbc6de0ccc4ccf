# Five generated hospitals. The true score is linear, so a linear head fitted in one exchange is enough.
name: bipolar
description: Response to treatment in synthetic patients with bipolar disorder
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
  network: linear
training:
  method: closed-form
  ridge: 0.01
