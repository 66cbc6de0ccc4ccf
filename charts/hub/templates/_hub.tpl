{{- define "hub.inside" -}}
{{ include "wardround.name" (list . "gateway") }}.{{ .Release.Namespace }}.svc:7443
{{- end }}
