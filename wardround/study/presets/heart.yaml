# UCI Heart Disease. Given the folder of its four processed.*.data files, `simulate` makes each hospital a site, and
# uses FLamby's split. slope, ca and thal are mostly missing outside Cleveland, so they are not used.
name: heart
description: Coronary artery disease in adults referred for angiography
dataset: uci-heart
input:
  kind: table
  columns:
    - {name: age, unit: years}
    - {name: sex, categories: [0, 1]}
    - {name: cp, categories: [1, 2, 3, 4]}
    - {name: trestbps, unit: mmHg, missing: [0]}
    - {name: chol, unit: mg/dL, missing: [0]}
    - {name: fbs, categories: [0, 1]}
    - {name: restecg, categories: [0, 1, 2]}
    - {name: thalach, unit: beats a minute}
    - {name: exang, categories: [0, 1]}
    - {name: oldpeak, unit: mm}
labels:
  classes: [healthy, disease]
reading:
  columns: [age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope, ca, thal, num]
  label_column: num
  merge: {healthy: [0], disease: [1, 2, 3, 4]}
population:
  description: Adults referred for coronary angiography
model:
  network: linear
training:
  method: closed-form
  ridge: 0.1
operating_point: {rule: accuracy}
per_site: true
