{{/* Not empty if the site belongs to a hub. */}}
{{- define "site.federated" -}}
{{- with .Values.hub }}{{ if or .address .invitation .existingSecret }}true{{ end }}{{ end }}
{{- end }}

{{- define "site.scheme" -}}
{{ eq .tls.mode "none" | ternary "http" "https" }}
{{- end }}

{{/* How pods of this release reach inference. Your own certificate names only your hosts, so they use the first. */}}
{{- define "site.inferenceUrl" -}}
{{- with .Values.inference -}}
{{- if eq .tls.mode "existing" -}}
{{ .url | default (printf "https://%s" (first .hosts)) }}
{{- else -}}
{{ include "site.scheme" . }}://{{ include "wardround.name" (list $ "inference") }}:8501
{{- end -}}
{{- end -}}
{{- end }}

{{/* Takes (list $ COMPONENT), and gives its arguments. */}}
{{- define "site.tls" -}}
{{- $component := last . }}
{{- $values := get (first .).Values $component }}
{{- if ne (eq $values.tls.mode "existing") (not (empty $values.tls.existingSecret)) }}
{{- fail (printf "%s.tls.existingSecret goes with %s.tls.mode=existing, and each needs the other" $component $component) }}
{{- end }}
{{- if eq $values.tls.mode "none" }}
- --no-tls
{{- else if eq $values.tls.mode "existing" }}
{{- if not $values.hosts }}{{ fail (printf "%s.hosts: list the names in the certificate" $component) }}{{ end }}
- --tls-cert=/tls/tls.crt
- --tls-key=/tls/tls.key
{{- else }}
{{- $name := include "wardround.name" . }}
{{- $namespace := (first .).Release.Namespace }}
{{- range eq $component "inference" | ternary (list $name (print $name "-headless")) (list $name) }}
- --tls-name={{ . }}
- --tls-name={{ . }}.{{ $namespace }}
- --tls-name={{ . }}.{{ $namespace }}.svc
- --tls-name={{ . }}.{{ $namespace }}.svc.{{ (first $).Values.clusterDomain }}
{{- end }}
{{- range concat $values.hosts ($values.grpcHosts | default list) (list "localhost" "127.0.0.1") }}
- --tls-name={{ . }}
{{- end }}
{{- end }}
{{- end }}

{{/* The trainer and the clinic mount each other's volume, which one node must hold unless both are shared. */}}
{{- define "site.together" -}}
{{- $modes := list .Values.trainer.persistence.accessMode .Values.clinic.persistence.accessMode }}
{{- if and (include "site.federated" .) .Values.clinic.enabled (has "ReadWriteOnce" $modes) }}
affinity:
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector:
          matchLabels: {{- include "wardround.selector" (list . "") | nindent 12 }}
          matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [trainer, clinic]}]
{{- end }}
{{- end }}

{{/* Takes a component's values. */}}
{{- define "site.resources" -}}
{{- $gpu := ternary (dict "limits" (dict .gpu.resource .gpu.count)) dict (gt (int .gpu.count) 0) }}
{{- merge $gpu (deepCopy .resources) | toJson }}
{{- end }}

{{- define "site.trainerMounts" -}}
- {name: data, mountPath: /data}
- {name: tmp, mountPath: /tmp}
{{- if .Values.clinic.enabled }}
- {name: clinic, mountPath: /data/clinic, subPath: clinic, readOnly: true}
{{- end }}
{{- range $name, $dataset := .Values.trainer.datasets }}
- name: {{ include "site.datasetVolume" $dataset }}
  mountPath: /datasets/{{ $name }}
  readOnly: true
{{- end }}
{{- end }}

{{/* Named after its source, since a pod cannot list one claim twice. */}}
{{- define "site.datasetVolume" -}}
dataset-{{ pick . "existingClaim" "volume" | toJson | sha256sum | trunc 8 }}
{{- end }}

{{- define "site.trainerVolumes" -}}
- name: data
  persistentVolumeClaim: {claimName: {{ include "wardround.claimName" (list . "trainer") }}}
- {name: tmp, emptyDir: {}}
{{- if .Values.clinic.enabled }}
- name: clinic
  persistentVolumeClaim: {claimName: {{ include "wardround.claimName" (list . "clinic") }}}
{{- end }}
{{- $volumes := dict }}
{{- range $name, $dataset := .Values.trainer.datasets }}
{{- if eq (empty .existingClaim) (empty .volume) }}
{{- fail (printf "trainer.datasets.%s: give either existingClaim or volume" $name) }}
{{- end }}
{{- $claim := dict "persistentVolumeClaim" (dict "claimName" .existingClaim "readOnly" true) }}
{{- $_ := set $volumes (include "site.datasetVolume" .) (.volume | default $claim) }}
{{- end }}
{{- range $name, $source := $volumes }}
- {{ merge (dict "name" $name) $source | toJson }}
{{- end }}
{{- end }}

{{- define "site.trainerEnv" -}}
- {name: WARDROUND_TRAINER_THREADS, value: {{ quote .Values.trainer.threads }}}
{{- with .Values.trainer.env }}{{ toYaml . | nindent 0 }}{{ end }}
{{- end }}
