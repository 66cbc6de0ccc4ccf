# Small enough for a hub and three sites on one machine with two cores.
inference:
  replicas: 1
  drainSeconds: 5
  resources: {requests: {cpu: 100m, memory: 256Mi}}
trainer:
  threads: 1
  resources: {requests: {cpu: 100m, memory: 256Mi}}
  persistence: {size: 1Gi}
registry:
  resources: {requests: {cpu: 50m}}
  persistence: {size: 1Gi}
clinic:
  resources: {requests: {cpu: 50m}}
  persistence: {size: 1Gi}
loadTest:
  resources: {requests: {cpu: 100m}}
