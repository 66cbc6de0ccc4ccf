apiVersion: v2
name: wardround-hub
description: A Wardround hub, which runs studies across hospitals and never holds a patient's data
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
dependencies:
  - {name: shared, version: 0.1.0}
