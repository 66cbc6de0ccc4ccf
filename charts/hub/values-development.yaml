# Small enough for a hub and three sites on one machine with two cores.
gateway:
  replicas: 1
  resources: {requests: {cpu: 10m}}
registry:
  resources: {requests: {cpu: 50m}}
  persistence: {size: 1Gi}
aggregator:
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  persistence: {size: 1Gi}
