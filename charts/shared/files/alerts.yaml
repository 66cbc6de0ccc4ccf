# The charts narrow each `namespace` matcher to their own namespace. As it stands, this file covers every release.
groups:
  - name: wardround
    rules:
      - alert: WardroundRolledBack
        expr: max by (namespace, model) (wardround_registry_rolled_back{namespace=~".+"}) == 1
        labels: {severity: warning}
        annotations:
          summary: A new version of {{ $labels.model }} was rolled back, and the stable one still answers.
          action: Read why with `wardround model show {{ $labels.model }}`, then roll out a mended version.
      - alert: WardroundValuesNotApplied
        expr: max by (namespace, what) (wardround_values_unapplied{namespace=~".+"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The chart's values for {{ $labels.what }} are not in effect.
          action: Read the cause in the log of the registry pod's steward container.
      - alert: WardroundReplicasBehind
        expr: max by (namespace, model) (wardround_registry_replicas_behind{namespace=~".+"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Some replicas do not run the stable version of {{ $labels.model }}.
          action: Each replica's fault is in `wardround model show {{ $labels.model }}`.
      - alert: WardroundPinnedToWithdrawn
        expr: max by (namespace, model) (wardround_registry_alert{namespace=~".+"}) == 1
        labels: {severity: critical}
        annotations:
          summary: This site is pinned to a version of {{ $labels.model }} that the hub has rolled back.
          action: Ask the hub why, then lift the pin with `wardround model pin`.
      - alert: WardroundServiceDown
        expr: max by (namespace, service) (up{namespace=~".+", service=~".+-(inference|registry|steward|aggregator|trainer)-metrics"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No pod behind {{ $labels.service }} answers.
          action: Look at `kubectl get pods -n {{ $labels.namespace }}`, and at the log of any that is not ready.
      - alert: WardroundErrors
        expr: |
          sum by (namespace) (rate(wardround_requests_total{namespace=~".+", code=~"5.."}[5m]))
            / sum by (namespace) (rate(wardround_requests_total{namespace=~".+"}[5m])) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of requests to inference fail.
          action: Add replicas if the status is 503. Otherwise read the log, and consider `wardround model rollback`.
      - alert: WardroundSlow
        expr: histogram_quantile(0.99, sum by (namespace, model, le) (rate(wardround_stage_seconds_bucket{namespace=~".+", stage="total"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One diagnosis in a hundred by {{ $labels.model }} takes over a second.
          action: See which stage is slow on the dashboard. Add replicas if it is the queue.
      - alert: WardroundDrift
        expr: |
          max by (namespace, model) (
            wardround_drift_index{namespace=~".+"} > 0.25
              and ignoring (signal, finding) wardround_drift_cases{namespace=~".+"} >= 200
          )
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The cases that {{ $labels.model }} sees are unlike its validation data.
          action: Ask what changed in scanners or referrals, and check it on recent cases with `wardround model evaluate`.
      - alert: WardroundStudyStalled
        expr: max by (namespace) (wardround_studies_stalled{namespace=~".+"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A study cannot go on.
          action: See who it waits for, and why, with `wardround study status`.
      - alert: WardroundHubUnreachable
        expr: max by (namespace) (wardround_hub_connected{namespace=~".+"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The site has no link to its hub. Its models go on serving.
          action: Read the cause in the trainer's log, and check the proxy and the firewall.
      - alert: WardroundCertificateExpiring
        expr: min by (namespace) (wardround_certificate_expiry_seconds{namespace=~".+"}) - time() < 30 * 86400
        labels: {severity: warning}
        annotations:
          summary: The site's certificate has not been renewed, and ends within 30 days.
          action: Restore the link to the hub, and it renews itself. After it ends, the site needs a new invitation.
      - alert: WardroundTrainingUnplaced
        expr: max by (namespace) (wardround_training_unplaced{namespace=~".+"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No node runs the site's training Job.
          action: Read the scheduler's reason in `wardround site studies`, then free a node or ask for less.
