{{- $own := list . "inference" }}
{{- $values := .Values.inference }}
{{- include "wardround.service" (list . "inference" (dict "http" 8501 "grpc" 8500)) }}
{{- include "wardround.disruptionBudget" $own }}
---
# For gRPC callers, who spread their calls over these addresses themselves.
apiVersion: v1
kind: Service
metadata: {{- include "wardround.metadata" (list . "inference-headless") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "wardround.selector" $own | nindent 4 }}
  ports: [{name: grpc, port: 8500, targetPort: grpc}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "wardround.selector" $own | nindent 6 }}
  template:
    metadata: {{- include "wardround.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list . $values) | nindent 6 }}
      {{- include "wardround.spread" $own | nindent 6 }}
      terminationGracePeriodSeconds: {{ add $values.drainSeconds 30 }}
      containers:
        - name: inference
          {{- include "wardround.container" $own | nindent 10 }}
          args:
            - serve
            - --host=0.0.0.0
            - --threads={{ $values.threads }}
            - --linger={{ $values.drainSeconds }}
            - --grpc-connection-seconds={{ $values.grpcConnectionSeconds }}
            - --runtime={{ gt (int $values.gpu.count) 0 | ternary "cuda" "onnx" }}
            {{- if not $values.requireKey }}
            - --no-auth
            {{- end }}
            {{- range $values.trust }}
            - {{ printf "--trust=%s" . | quote }}
            {{- end }}
            {{- include "site.tls" $own | trim | nindent 12 }}
          env:
            {{- include "wardround.registryEnv" . | nindent 12 }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: http, containerPort: 8501}
            - {name: grpc, containerPort: 8500}
          {{- $probe := printf "httpGet: {path: /%%s, port: http, scheme: %s}" (include "site.scheme" $values | upper) }}
          {{- include "wardround.probes" (list (printf $probe "healthz") (printf $probe "readyz")) | nindent 10 }}
          resources: {{ include "site.resources" $values }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /secret, readOnly: true}
            {{- if $values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - {{ include "wardround.secretVolume" (list . "inference" "credentials.json") | indent 10 | trim }}
        {{- with $values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
{{- with $values.autoscaling }}
{{- if .enabled }}
{{- if gt (int .minReplicas) (int .maxReplicas) }}
{{- fail "inference.autoscaling.minReplicas cannot be above inference.autoscaling.maxReplicas" }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ include "wardround.name" $own }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: {{ .targetCpuPercent }}}}
{{- end }}
{{- end }}
