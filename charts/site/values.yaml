# With none of address, invitation and existingSecret, the site has no trainer and only serves.
hub:
  # HOST:PORT. Needed if it differs from the invitation's, or once the invitation is taken out of the values.
  address: ""
  # From `wardround hub invite`. It works once, and is ignored after the site has joined.
  invitation: ""
  # Or a Secret with the key `invitation`.
  existingSecret: ""
  # http://HOST:PORT, if the way out is through a proxy.
  proxy: ""

# Which version of each model runs here, whatever the hub's stable one. A change starts a guarded rollout, once: see docs/gitops.md.
#   pneumonia:
#     version: 3
#     steps: [10, 50]      # the canary's percentages, after the shadow stage
#     cases: 100           # the least that each stage must see
#     seconds: 10          # the least that each stage lasts
#     maxDisagreement: 15  # percent; by default, worked out from the two evaluations
#     maxSlowdown: 2
#     attempt: 0           # raise it to try again a version that was rolled back
models: {}

inference:
  replicas: 2
  # Cases scored at once by each replica. Keep it at the CPU request.
  threads: 1
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10, targetCpuPercent: 70}
  # Ask callers for a key from `wardround key create`.
  requireKey: true
  # Fingerprints of other signers whose bundles to accept.
  trust: []
  # How long a pod that is told to stop goes on answering, while callers are moved off it.
  drainSeconds: 10
  # After this long a gRPC caller is made to connect again, and so finds new replicas.
  grpcConnectionSeconds: 30
  tls:
    # issued: by the site's own authority, and renewed. existing: from a Secret. none: something in front ends TLS.
    mode: issued
    # A Secret of type kubernetes.io/tls.
    existingSecret: ""
  # The names by which callers outside the cluster know it.
  hosts: []
  service:
    type: ClusterIP
    annotations: {}
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # The certificate that the ingress controller shows.
    tlsSecret: ""
  route:
    # Gateways to attach to: by a TLSRoute or, with tls.mode none, an HTTPRoute or a GRPCRoute.
    parentRefs: []
    # As your Gateway API release serves TLSRoute.
    tlsRouteVersion: gateway.networking.k8s.io/v1alpha2
  # Names for gRPC, which needs an Ingress or a route of its own.
  grpcHosts: []
  # With tls.mode existing: how the clinic and the tests reach inference. Empty for https:// and the first host.
  url: ""
  # Above zero, it runs on CUDA, which needs an image with onnxruntime-gpu.
  gpu: {count: 0, resource: nvidia.com/gpu}
  resources:
    requests: {cpu: 1, memory: 512Mi}
    limits: {memory: 2Gi}
  # More variables, as in a container's spec.
  env: []
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

trainer:
  # What this hospital holds, by the name that studies use. Each is mounted read-only.
  #   chest-xray:
  #     existingClaim: radiology        # or `volume:` with any volume source
  #     path: exports/chest             # a folder or a table in it
  #     reading: {patient_column: mrn}  # as `wardround site add-dataset --reading` takes it
  #     budget: {epsilon: 8, delta: 0.0001}
  datasets: {}
  # Any of minSites, minPatients, perSite, unmasked and approval: see `wardround site policy`.
  policy: {}
  # For arithmetic. Keep it at the CPU request.
  threads: 2
  # Train in a Job on the nearest node that fits: see docs/placement.md. `resources` and `gpu` are then the Job's.
  placement:
    enabled: false
    # Only nodes whose siteLabel has this value are used.
    site: ""
    siteLabel: wardround/site
    # A whole number on each node. Lower is nearer.
    distanceLabel: wardround/distance
    # Tried in turn. A node beyond the last is never used.
    distances: [0, 1, 2, 3]
    # For the pod that stays, to hear offers.
    residentResources:
      requests: {cpu: 50m, memory: 256Mi}
      limits: {memory: 1Gi}
  # The site's key, approvals, privacy budget and replay state. Uninstalling keeps the claim.
  persistence:
    size: 20Gi
    # Empty for the cluster's default.
    storageClass: ""
    accessMode: ReadWriteOnce
    # Use this claim, and make none.
    existingClaim: ""
  # Above zero, it needs an image with TensorFlow's CUDA libraries.
  gpu: {count: 0, resource: nvidia.com/gpu}
  resources:
    requests: {cpu: 2, memory: 2Gi}
    limits: {memory: 8Gi}
  # More variables, as in a container's spec.
  env: []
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

# The clinicians' web application.
clinic:
  enabled: false
  # Let its administrators fine-tune. It then runs from the trainer's image, with the trainer's memory limit.
  fineTuning: false
  # A Secret of variables: WARDROUND_CLINIC_DATABASE, _WEBHOOK_URL, _WEBHOOK_SECRET, _MQTT_URL.
  existingSecret: ""
  tls:
    # issued: by the site's own authority, and renewed. existing: from a Secret. none: something in front ends TLS.
    mode: issued
    # A Secret of type kubernetes.io/tls.
    existingSecret: ""
  # The names by which callers outside the cluster know it.
  hosts: []
  service:
    type: ClusterIP
    annotations: {}
  ingress:
    enabled: false
    className: ""
    annotations: {}
    # The certificate that the ingress controller shows.
    tlsSecret: ""
  route:
    # Gateways to attach to: by a TLSRoute or, with tls.mode none, an HTTPRoute or a GRPCRoute.
    parentRefs: []
    # As your Gateway API release serves TLSRoute.
    tlsRouteVersion: gateway.networking.k8s.io/v1alpha2
  # Patients, reports and their images. Uninstalling keeps the claim.
  persistence:
    size: 50Gi
    # Empty for the cluster's default.
    storageClass: ""
    accessMode: ReadWriteOnce
    # Use this claim, and make none.
    existingClaim: ""
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 2Gi}
  # More variables, as in a container's spec.
  env: []
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

loadTest:
  # Naming an image model adds a Job's pattern, and a key for it.
  model: ""
  # For each of REST and gRPC: callers, and the requests a second that they try for together.
  callers: 4
  rate: 20
  seconds: 60
  # A claim and a folder of images in it. Without them, it sends synthetic phantoms.
  existingClaim: ""
  path: ""
  # Let this traffic count for or against a rollout. Otherwise it asks for the stable version by number.
  feedRollouts: false
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Where its pods may run.
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

# For the names in issued certificates.
clusterDomain: cluster.local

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
  override: {registry: "", inference: "", trainer: "", clinic: ""}

# Set each to null where the cluster assigns them, as OpenShift does.
podSecurityContext: {runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001}
# Added to every pod.
podLabels: {}
podAnnotations: {}
# Node labels over which replicas are spread, where they can be.
spreadOver: [topology.kubernetes.io/zone, kubernetes.io/hostname]

networkPolicy:
  enabled: true
  # Peers that may reach inference and the clinic. Empty for anyone.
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
