{{- with .Values.gateway.route.parentRefs }}
{{- if not $.Values.address }}{{ fail "address: with gateway.route, give the HOST:PORT of the Gateway's listener" }}{{ end }}
apiVersion: {{ $.Values.gateway.route.tlsRouteVersion }}
kind: TLSRoute
metadata: {{- include "wardround.metadata" (list $ "gateway") | nindent 2 }}
spec:
  parentRefs: {{ toJson . }}
  # Sites greet with these names, whatever address they dial.
  hostnames: [registry.wardround, enrolment.wardround, aggregator.wardround]
  rules:
    - backendRefs: [{name: {{ include "wardround.name" (list $ "gateway") }}, port: 7443}]
{{- end }}
