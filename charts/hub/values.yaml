# The HOST:PORT that sites dial, which invitations carry. Empty for the gateway's name inside this cluster.
address: ""

# Which version of each model is stable here, for sites to follow. A change starts a guarded rollout, once: see docs/gitops.md.
#   pneumonia:
#     version: 3
#     steps: [10, 50]      # the canary's percentages, after the shadow stage
#     cases: 100           # the least that each stage must see
#     seconds: 10          # the least that each stage lasts
#     maxDisagreement: 15  # percent; by default, worked out from the two evaluations
#     maxSlowdown: 2
#     attempt: 0           # raise it to try again a version that was rolled back
models: {}

# The one public port. It routes by TLS server name, and holds no key.
gateway:
  replicas: 2
  service:
    type: ClusterIP
    annotations: {}
  route:
    # Gateways with a TLS passthrough listener, to attach a TLSRoute to.
    parentRefs: []
    # As your Gateway API release serves TLSRoute.
    tlsRouteVersion: gateway.networking.k8s.io/v1alpha2
  resources:
    requests: {cpu: 100m, memory: 64Mi}
    limits: {memory: 512Mi}
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

registry:
  # More than one needs both PostgreSQL and S3, and then no claim is made.
  replicas: 1
  postgresql:
    # A Secret whose key `url` is postgresql://USER:PASSWORD@HOST/NAME. Without it, SQLite.
    # The server's certificate is verified, unless the URL ends in ?sslmode=require or ?sslmode=disable.
    existingSecret: ""
  s3:
    # s3://BUCKET/PREFIX. Without it, bundles stay on the claim.
    url: ""
    # A Secret of variables: AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_REGION, AWS_ENDPOINT_URL.
    existingSecret: ""
  # For a cloud's workload identity, in place of that Secret.
  serviceAccountAnnotations: {}
  # How long a diagnosis can still be given an outcome.
  keepDays: 90
  # The database, the private keys and the bundles. Uninstalling keeps the claim.
  persistence:
    size: 20Gi
    # Empty for the cluster's default.
    storageClass: ""
    accessMode: ReadWriteOnce
    # Use this claim, and make none.
    existingClaim: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  # The container that fills the other services' Secrets and applies `models`.
  steward:
    resources:
      requests: {cpu: 10m, memory: 128Mi}
      limits: {memory: 256Mi}
  # More variables, as in a container's spec.
  env: []
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

aggregator:
  # Open studies, with their checkpoints and spooled uploads. Uninstalling keeps the claim.
  persistence:
    size: 20Gi
    # Empty for the cluster's default.
    storageClass: ""
    accessMode: ReadWriteOnce
    # Use this claim, and make none.
    existingClaim: ""
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 6Gi}
  # More variables, as in a container's spec.
  env: []
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# Stop the services but keep pods on their volumes, so that a backup can be restored.
maintenance: false

image:
  # Images are REGISTRY/wardround-SERVICE:TAG, as scripts/build-images names them.
  registry: localhost
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets for a private registry.
  pullSecrets: []
  # A whole reference, such as one with a digest, in place of the above.
  override: {registry: "", aggregator: ""}

# Set each to null where the cluster assigns them, as OpenShift does.
podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
# Added to every pod.
podLabels: {}
podAnnotations: {}
# Node labels over which replicas are spread, where they can be.
spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]

networkPolicy:
  enabled: true
  # Peers that may reach the gateway. Empty for anyone.
  callersFrom: []
  # Peers that may read metrics. By default, any pod of the cluster.
  monitoringFrom: [{namespaceSelector: {}}]
  # Egress rules for the pods that dial out. Empty for anywhere. They must allow the Kubernetes API.
  egress: []

monitoring:
  # Make ServiceMonitors and a PrometheusRule, in place of scrape annotations and a ConfigMap of rules.
  operator: false
  # The labels by which your Prometheus selects those.
  labels: {}
  alerts: true
  # A ConfigMap for Grafana's sidecar. One for each Grafana is enough.
  dashboard: true
