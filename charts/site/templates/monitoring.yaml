{{- $scheme := include "site.scheme" .Values.inference }}
{{- $targets := list (dict "name" "inference" "component" "inference" "port" "http" "number" 8501 "scheme" $scheme) }}
{{- if include "site.federated" . }}
{{- range .Values.trainer.placement.enabled | ternary (list "trainer" "training") (list "trainer") }}
{{- $targets = append $targets (dict "name" . "component" . "port" "metrics" "number" 9090) }}
{{- end }}
{{- end }}
{{- include "wardround.monitoring" (list . $targets) }}
