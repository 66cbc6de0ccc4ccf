{{/* Takes (list $ TARGETS). A target has a name, a component, the name of a port, its number and perhaps a scheme. */}}
{{- define "wardround.monitoring" -}}
{{- $ := first . }}
{{- $values := $.Values.monitoring }}
{{- $files := $.Subcharts.shared.Files }}
{{- $targets := concat (last .) (list
  (dict "name" "registry" "component" "registry" "port" "metrics" "number" 9090)
  (dict "name" "steward" "component" "registry" "port" "steward" "number" 9091)) }}
{{- range $targets }}
{{- $scheme := .scheme | default "http" }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "wardround.metadata" (list $ (print .name "-metrics")) | nindent 2 }}
  {{- if not $values.operator }}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "{{ .number }}", prometheus.io/scheme: {{ $scheme }}}
  {{- end }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "wardround.selector" (list $ .component) | nindent 4 }}
  ports: [{name: metrics, port: {{ .number }}, targetPort: {{ .port }}}]
{{- if $values.operator }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "wardround.metadata" (list $ .name) | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "wardround.selector" (list $ (print .name "-metrics")) | nindent 6 }}
  endpoints:
    - port: metrics
      scheme: {{ $scheme }}
      {{- if eq $scheme "https" }}
      {{- if eq $.Values.inference.tls.mode "issued" }}
      tlsConfig:
        serverName: {{ include "wardround.name" (list $ .component) }}
        ca: {secret: {name: {{ include "wardround.name" (list $ "authority") }}, key: authority.pem}}
      {{- else }}
      tlsConfig: {serverName: {{ first $.Values.inference.hosts | quote }}}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}

{{- /* Scoped to this namespace, so that two releases under one Prometheus do not both raise each alert. */}}
{{- $rules := $files.Get "files/alerts.yaml" | replace `namespace=~".+"` (printf "namespace=%q" $.Release.Namespace) }}
{{- if $values.alerts }}
---
apiVersion: {{ ternary "monitoring.coreos.com/v1" "v1" $values.operator }}
kind: {{ ternary "PrometheusRule" "ConfigMap" $values.operator }}
metadata:
  {{- include "wardround.metadata" (list $ "alerts") | nindent 2 }}
    {{- with $values.labels }}{{ toYaml . | nindent 4 }}{{ end }}
{{- if $values.operator }}
spec: {{- $rules | nindent 2 }}
{{- else }}
data:
  wardround.yaml: | {{- $rules | nindent 4 }}
{{- end }}
{{- end }}
{{- if $values.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "wardround.metadata" (list $ "dashboard") | nindent 2 }}
    grafana_dashboard: "1"
data:
  wardround.json: | {{- $files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
{{- end }}
