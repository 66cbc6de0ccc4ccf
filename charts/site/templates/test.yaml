{{- $inference := include "site.inferenceUrl" . }}
{{- $checks := list (printf "--url=http://%s-metrics:9090/readyz" (include "wardround.name" (list . "registry"))) }}
{{- $checks = append $checks (printf "--url=%s/readyz" $inference) }}
{{- if .Values.inference.requireKey }}{{ $checks = append $checks (printf "--locked=%s/api/v1/models" $inference) }}{{ end }}
{{- if eq .Values.inference.tls.mode "issued" }}
{{- $checks = append $checks "--authority=/secret/authority.pem" }}
{{- if and .Values.clinic.enabled (eq .Values.clinic.tls.mode "issued") }}
{{- $checks = append $checks (printf "--url=https://%s:8080/readyz" (include "wardround.name" (list . "clinic"))) }}
{{- end }}
{{- end }}
{{- include "wardround.test" (list . $checks) }}
