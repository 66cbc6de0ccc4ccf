{{/* Parts of every workload. Most take (list $ COMPONENT). */}}

{{- define "wardround.name" -}}
{{- $release := (first .).Release.Name -}}
{{- if gt (len $release) 32 }}{{ fail "the release's name can have at most 32 characters" }}{{ end -}}
{{ $release }}-{{ last . }}
{{- end }}

{{- define "wardround.selector" -}}
app.kubernetes.io/name: wardround
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{- define "wardround.metadata" -}}
name: {{ include "wardround.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "wardround.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* A pod's labels and annotations. An optional third item is whatever should restart it when it changes. */}}
{{- define "wardround.podMetadata" -}}
{{- $ := first . -}}
annotations:
  {{- $own := dict "wardround/checksum" (rest (rest .) | toJson | sha256sum) "kubectl.kubernetes.io/default-container" (index . 1) }}
  {{- merge $own $.Values.podAnnotations | toYaml | nindent 2 }}
labels:
  {{- merge (include "wardround.selector" (list $ (index . 1)) | fromYaml) $.Values.podLabels | toYaml | nindent 2 }}
{{- end }}

{{/* Takes the component's values. No pod gets an API token here: the two containers that need one mount it. */}}
{{- define "wardround.pod" -}}
{{- $ := first . -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
  fsGroupChangePolicy: OnRootMismatch
  {{- with $.Values.podSecurityContext }}{{ toYaml . | nindent 2 }}{{ end }}
{{- with $.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $key, $value := pick (last .) "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{/* Takes the name of an image. */}}
{{- define "wardround.container" -}}
{{- $image := (first .).Values.image -}}
{{- $usual := printf "%s/wardround-%s:%s" $image.registry (last .) ($image.tag | default (first .).Chart.AppVersion) -}}
image: {{ get $image.override (last .) | default $usual | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Takes (list ALIVE READY), each a probe's action. */}}
{{- define "wardround.probes" -}}
startupProbe: { {{- first . }}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 600}
readinessProbe: { {{- last . }}, periodSeconds: 5, timeoutSeconds: 10}
livenessProbe: { {{- first . }}, periodSeconds: 20, timeoutSeconds: 15, failureThreshold: 6}
{{- end }}

{{- define "wardround.spread" -}}
topologySpreadConstraints:
  {{- range (first .).Values.spreadOver }}
  - topologyKey: {{ quote . }}
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "wardround.selector" $ | nindent 8 }}
  {{- end }}
{{- end }}

{{/* A pod that holds its volumes and runs nothing, so that a backup can be restored into them. */}}
{{- define "wardround.idle" -}}
command: [sh, -c, "trap exit TERM; sleep infinity & wait"]
{{- end }}

{{/* Takes (list $ COMPONENT FILE...). Naming the files makes the pod wait until the Secret has been filled. */}}
{{- define "wardround.secretVolume" -}}
name: secret
secret:
  secretName: {{ include "wardround.name" (list (first .) (index . 1)) }}
  defaultMode: 0440
  items:
    {{- range rest (rest .) }}
    - {key: {{ . }}, path: {{ . }}}
    {{- end }}
{{- end }}

{{- define "wardround.tokenVolume" -}}
name: token
projected:
  sources:
    - serviceAccountToken: {path: token}
    - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
    - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- end }}

{{- define "wardround.tokenMount" -}}
{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}

{{- define "wardround.registryEnv" -}}
- {name: WARDROUND_REGISTRY, value: "{{ include "wardround.name" (list . "registry") }}:7450"}
- {name: WARDROUND_CREDENTIALS, value: /secret/credentials.json}
{{- end }}

{{- define "wardround.claimName" -}}
{{ (get (first .).Values (last .)).persistence.existingClaim | default (include "wardround.name" .) | quote }}
{{- end }}
