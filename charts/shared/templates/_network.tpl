{{/*
Takes (list $ PUBLIC CONFINED). PUBLIC maps a component to the ports that outsiders may reach. CONFINED lists the
components that never need to dial beyond the release.
*/}}
{{- define "wardround.networkPolicies" -}}
{{- $ := first . }}
{{- $values := $.Values.networkPolicy }}
{{- $release := dict "matchLabels" (include "wardround.selector" (list $ "") | fromYaml) }}
{{- if $values.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wardround.metadata" (list $ "inside") | nindent 2 }}
spec:
  podSelector: {{ toJson $release }}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: {{ toJson $release }}}]
    - from: {{ toJson $values.monitoringFrom }}
      ports: [{port: 9090}, {port: 9091}]
  egress:
    - to: [{podSelector: {{ toJson $release }}}]
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wardround.metadata" (list $ "outward") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{ toJson $release.matchLabels }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: NotIn, values: {{ toJson (last .) }}}]
  policyTypes: [Egress]
  egress: {{ $values.egress | default (list dict) | toJson }}
{{- range $component, $ports := index . 1 }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "wardround.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "wardround.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range $ports }}
        - port: {{ . }}
        {{- end }}
      {{- with $values.callersFrom }}
      # Inference serves its metrics on the port of its API.
      from: {{ eq $component "inference" | ternary (concat . $values.monitoringFrom) . | toJson }}
      {{- end }}
{{- end }}
{{- end }}
{{- end }}
