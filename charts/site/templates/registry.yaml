{{- $secrets := dict "inference" (dict "role" "inference") }}
{{- if .Values.clinic.enabled }}
{{- $_ := set $secrets "clinic" (dict "role" "clinic" "key" "chart-clinic") }}
{{- if .Values.clinic.fineTuning }}
{{- $_ := set $secrets "fine-tuning" (dict "role" "trainer") }}
{{- end }}
{{- end }}
{{- if .Values.loadTest.model }}
{{- $_ := set $secrets "load" (dict "key" "chart-load-test") }}
{{- end }}
{{- include "wardround.registry" (dict
  "root" .
  "secrets" $secrets
  "advertise" (printf "%s.%s.svc" (include "wardround.name" (list . "registry")) .Release.Namespace)
  "follows" (include "site.federated" .)) }}
