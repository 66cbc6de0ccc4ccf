apiVersion: v2
name: wardround-site
description: One hospital's Wardround, with its registry, inference, trainer and clinic
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.28.0-0"
dependencies:
  - {name: shared, version: 0.1.0}
