# A start for production. Add `hub`, trainer.datasets, image.registry and your bucket, and make the two Secrets.
inference:
  threads: 2
  autoscaling: {enabled: true}
  resources: {requests: {cpu: 2, memory: 1Gi}}
registry:
  replicas: 2
  postgresql: {existingSecret: wardround-postgresql}
  s3: {url: s3://wardround/site, existingSecret: wardround-s3}
monitoring:
  operator: true
