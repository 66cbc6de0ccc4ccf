{{- $own := list . "gateway" }}
{{- $registry := include "wardround.name" (list . "registry") }}
{{- include "wardround.service" (list . "gateway" (dict "tls" 7443)) }}
{{- include "wardround.disruptionBudget" $own }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels: {{- include "wardround.selector" $own | nindent 6 }}
  template:
    metadata: {{- include "wardround.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list . .Values.gateway) | nindent 6 }}
      {{- include "wardround.spread" $own | nindent 6 }}
      containers:
        - name: gateway
          {{- include "wardround.container" (list . "registry") | nindent 10 }}
          args:
            - cluster
            - gateway
            - --host=0.0.0.0
            - --registry={{ $registry }}:7450
            - --enrolment={{ $registry }}:7451
            - --aggregator={{ include "wardround.name" (list . "aggregator") }}:7444
          ports: [{name: tls, containerPort: 7443}]
          {{- include "wardround.probes" (list "tcpSocket: {port: tls}" "tcpSocket: {port: tls}") | nindent 10 }}
          resources: {{ toJson .Values.gateway.resources }}
