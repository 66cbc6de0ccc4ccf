{{- $own := list . "aggregator" }}
{{- include "wardround.claim" $own }}
{{- include "wardround.service" (list . "aggregator" (dict "aggregator" 7444)) }}
{{- if not .Values.maintenance }}
---
{{ include "wardround.statefulSet" $own }}
  template:
    metadata: {{- include "wardround.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list . .Values.aggregator) | nindent 6 }}
      containers:
        - name: aggregator
          {{- include "wardround.container" $own | nindent 10 }}
          args: [cluster, aggregator, --host=0.0.0.0]
          env:
            {{- include "wardround.registryEnv" . | nindent 12 }}
            {{- with .Values.aggregator.env }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: aggregator, containerPort: 7444}
            - {name: metrics, containerPort: 9090}
          {{- $probe := "httpGet: {path: /metrics, port: metrics}" }}
          {{- include "wardround.probes" (list $probe $probe) | nindent 10 }}
          resources: {{ toJson .Values.aggregator.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /secret, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ include "wardround.claimName" $own }}}
        - {name: tmp, emptyDir: {}}
        - {{ include "wardround.secretVolume" (list . "aggregator" "credentials.json") | indent 10 | trim }}
{{- end }}
