{{/* Whole resources that several components need. Each takes (list $ COMPONENT ...). */}}

{{- define "wardround.claim" -}}
{{- $persistence := (get (first .).Values (last .)).persistence }}
{{- if not $persistence.existingClaim }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "wardround.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
spec:
  accessModes: [{{ $persistence.accessMode }}]
  {{- with $persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $persistence.size }}}
{{- end }}
{{- end }}

{{/* It renders the same every time, and is filled in the cluster. */}}
{{- define "wardround.emptySecret" }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "wardround.metadata" . | nindent 2 }}
{{- end }}

{{/* The third item is the Role's rules. */}}
{{- define "wardround.account" }}
{{- $own := slice . 0 2 }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "wardround.metadata" $own | nindent 2 }}
  {{- with (get (first .).Values (last $own)).serviceAccountAnnotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
rules: {{- toYaml (last .) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ include "wardround.name" $own }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "wardround.name" $own }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/* The third item maps each port's name to its number. */}}
{{- define "wardround.service" }}
{{- $own := slice . 0 2 }}
{{- $service := (get (first .).Values (last $own)).service | default dict }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "wardround.metadata" $own | nindent 2 }}
  {{- with $service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $service.type | default "ClusterIP" }}
  selector: {{- include "wardround.selector" $own | nindent 4 }}
  ports:
    {{- range $name, $port := last . }}
    - {name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }}}
    {{- end }}
{{- end }}

{{/* One at a time, which also lets a node with a lone replica be drained. */}}
{{- define "wardround.disruptionBudget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "wardround.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "wardround.selector" . | nindent 6 }}
{{- end }}

{{/* The start of a StatefulSet's spec. Unlike a Deployment, it never starts a pod while its forerunner is stopping. */}}
{{- define "wardround.statefulSet" -}}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "wardround.metadata" . | nindent 2 }}
spec:
  serviceName: {{ include "wardround.name" . }}
  # In the default order, an upgrade would never replace a pod that wrong values keep from starting.
  podManagementPolicy: Parallel
  replicas: {{ (get (first .).Values (last .)).replicas | default 1 }}
  selector:
    matchLabels: {{- include "wardround.selector" . | nindent 6 }}
{{- end }}

{{/* Takes (list $ ARGUMENTS) for `wardround cluster check`. */}}
{{- define "wardround.test" -}}
{{- $ := first . -}}
apiVersion: v1
kind: Pod
metadata:
  {{- include "wardround.metadata" (list $ "test") | nindent 2 }}
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: before-hook-creation}
spec:
  {{- include "wardround.pod" (list $ $.Values.registry) | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: test
      {{- include "wardround.container" (list $ "registry") | nindent 6 }}
      args: {{ concat (list "cluster" "check") (last .) | toJson }}
      resources: {{ toJson $.Values.registry.steward.resources }}
      volumeMounts: [{name: secret, mountPath: /secret, readOnly: true}]
  volumes:
    - {{ include "wardround.secretVolume" (list $ "authority" "authority.pem") | indent 6 | trim }}
{{- end }}
