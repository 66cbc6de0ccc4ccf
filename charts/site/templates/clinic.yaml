{{- if .Values.clinic.enabled }}
{{- $own := list . "clinic" }}
{{- $values := .Values.clinic }}
{{- $federated := include "site.federated" . }}
{{- if and (eq .Values.inference.tls.mode "none") (ne $values.tls.mode "none") }}
{{- fail "clinic.tls.mode must be none if inference.tls.mode is, since the clinic otherwise sends no image in plain text" }}
{{- end }}
{{- include "wardround.claim" $own }}
{{- include "wardround.service" (list . "clinic" (dict "http" 8080)) }}
{{- if not .Values.maintenance }}
---
{{ include "wardround.statefulSet" $own }}
  template:
    metadata: {{- include "wardround.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list . $values) | nindent 6 }}
      {{- with include "site.together" . }}{{ trim . | nindent 6 }}{{ end }}
      containers:
        - name: clinic
          {{- include "wardround.container" (list . (ternary "trainer" "clinic" $values.fineTuning)) | nindent 10 }}
          args:
            - clinic
            - run
            - --host=0.0.0.0
            - --inference-url={{ include "site.inferenceUrl" . }}
            {{- if eq .Values.inference.tls.mode "issued" }}
            - --inference-authority=/secret/authority.pem
            {{- end }}
            {{- if $values.fineTuning }}
            - --trainer-credentials=/fine-tuning/credentials.json
            {{- end }}
            {{- if eq $values.tls.mode "none" }}
            - --secure-cookies
            {{- end }}
            {{- include "site.tls" $own | trim | nindent 12 }}
          env:
            {{- include "wardround.registryEnv" . | nindent 12 }}
            - name: WARDROUND_CLINIC_INFERENCE_KEY
              valueFrom: {secretKeyRef: {name: {{ include "wardround.name" $own }}, key: key}}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $values.existingSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports: [{name: http, containerPort: 8080}]
          {{- $probe := printf "httpGet: {path: /%%s, port: http, scheme: %s}" (include "site.scheme" $values | upper) }}
          {{- include "wardround.probes" (list (printf $probe "healthz") (printf $probe "readyz")) | nindent 10 }}
          {{- $resources := deepCopy $values.resources }}
          {{- if $values.fineTuning }}
          {{- $memory := pick (.Values.trainer.resources.limits | default dict) "memory" }}
          {{- $_ := set $resources "limits" (merge $memory (omit ($resources.limits | default dict) "memory")) }}
          {{- end }}
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: secret, mountPath: /secret, readOnly: true}
            {{- if $values.fineTuning }}
            - {name: fine-tuning, mountPath: /fine-tuning, readOnly: true}
            {{- end }}
            {{- if $federated }}
            - {name: site, mountPath: /data/site, subPath: site}
            {{- end }}
            {{- if $values.tls.existingSecret }}
            - {name: tls, mountPath: /tls, readOnly: true}
            {{- end }}
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: {{ include "wardround.claimName" $own }}}
        - {name: tmp, emptyDir: {}}
        - {{ include "wardround.secretVolume" (list . "clinic" "credentials.json" "authority.pem") | indent 10 | trim }}
        {{- if $values.fineTuning }}
        - name: fine-tuning
          secret:
            secretName: {{ include "wardround.name" (list . "fine-tuning") }}
            defaultMode: 0440
            items: [{key: credentials.json, path: credentials.json}]
        {{- end }}
        {{- if $federated }}
        - name: site
          persistentVolumeClaim: {claimName: {{ include "wardround.claimName" (list . "trainer") }}}
        {{- end }}
        {{- with $values.tls.existingSecret }}
        - {name: tls, secret: {secretName: {{ quote . }}, defaultMode: 0440}}
        {{- end }}
{{- end }}
{{- end }}
