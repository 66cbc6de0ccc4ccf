{{- $doors := list (dict "name" "inference" "component" "inference" "hosts" .Values.inference.hosts "port" 8501) }}
{{- with .Values.inference.grpcHosts }}
{{- $doors = append $doors (dict "name" "inference-grpc" "component" "inference" "hosts" . "port" 8500 "grpc" true) }}
{{- end }}
{{- if .Values.clinic.enabled }}
{{- $doors = append $doors (dict "name" "clinic" "component" "clinic" "hosts" .Values.clinic.hosts "port" 8080) }}
{{- end }}
{{- range $door := $doors }}
{{- $values := get $.Values .component }}
{{- $service := include "wardround.name" (list $ .component) }}
{{- $plain := eq $values.tls.mode "none" }}
{{- if and (or $values.ingress.enabled $values.route.parentRefs) (not .hosts) }}
{{- fail (printf "%s.hosts: an Ingress or a route needs at least one" .component) }}
{{- end }}
{{- if $values.ingress.enabled }}
{{- $protocol := print (.grpc | default false | ternary "GRPC" "HTTP") (ternary "" "S" $plain) }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "wardround.metadata" (list $ .name) | nindent 2 }}
  annotations:
    {{- $usual := dict "nginx.ingress.kubernetes.io/backend-protocol" $protocol "nginx.ingress.kubernetes.io/proxy-body-size" "192m" }}
    {{- merge dict $values.ingress.annotations $usual | toYaml | nindent 4 }}
spec:
  {{- with $values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: {{ toJson .hosts }}
      {{- with $values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    {{- range .hosts }}
    - host: {{ quote . }}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: {{ $service }}, port: {number: {{ $door.port }}}}}}
    {{- end }}
{{- end }}
{{- with $values.route.parentRefs }}
---
# A service that has its own certificate gets its TLS passed through.
apiVersion: {{ ternary "gateway.networking.k8s.io/v1" $values.route.tlsRouteVersion $plain }}
kind: {{ ternary ($door.grpc | default false | ternary "GRPCRoute" "HTTPRoute") "TLSRoute" $plain }}
metadata: {{- include "wardround.metadata" (list $ $door.name) | nindent 2 }}
spec:
  parentRefs: {{ toJson . }}
  hostnames: {{ toJson $door.hosts }}
  rules:
    - backendRefs: [{name: {{ $service }}, port: {{ $door.port }}}]
{{- end }}
{{- end }}
