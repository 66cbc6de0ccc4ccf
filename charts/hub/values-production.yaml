# A start for production. Add `address`, image.registry and your bucket, and make the two Secrets.
gateway:
  service: {type: LoadBalancer}
registry:
  replicas: 2
  postgresql: {existingSecret: wardround-postgresql}
  s3: {url: s3://wardround/hub, existingSecret: wardround-s3}
aggregator:
  resources: {requests: {cpu: 2, memory: 4Gi}}
  persistence: {size: 50Gi}
monitoring:
  operator: true
