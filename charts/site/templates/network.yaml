{{- $public := dict "inference" (list 8500 8501) }}
{{- if .Values.clinic.enabled }}{{ $_ := set $public "clinic" (list 8080) }}{{ end }}
{{- include "wardround.networkPolicies" (list . $public (list "inference")) }}
