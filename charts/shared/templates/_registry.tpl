{{/*
A registry with its steward. Takes a dict: root; secrets, which maps a component to its grant; advertise; and, for a
hub, aggregator (its address) or, for a site, follows.
*/}}
{{- define "wardround.registry" -}}
{{- $ := .root }}
{{- $own := list $ "registry" }}
{{- $name := include "wardround.name" $own }}
{{- $values := $.Values.registry }}
{{- $stateless := and $values.postgresql.existingSecret $values.s3.url }}
{{- if and (gt (int $values.replicas) 1) (not $stateless) }}
{{- fail "registry.replicas: more than one needs registry.postgresql.existingSecret and registry.s3.url" }}
{{- end }}
{{- range $model, $wish := $.Values.models }}
{{- $before := 0.0 }}
{{- range $wish.steps }}
{{- if le (float64 .) $before }}{{ fail (printf "models.%s.steps: each must be above the one before" $model) }}{{ end }}
{{- $before = float64 . }}
{{- end }}
{{- end }}
{{- $follows := and .follows (not $.Values.maintenance) }}

{{- $secrets := dict }}
{{- range $component, $grant := merge (dict "authority" dict) .secrets }}
{{- $_ := set $secrets (include "wardround.name" (list $ $component)) $grant }}
{{- include "wardround.emptySecret" (list $ $component) }}
{{- end }}
{{- include "wardround.account" (list $ "registry" (list
  (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (keys $secrets | sortAlpha) "verbs" (list "get" "patch"))
  (dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list $name) "verbs" (list "get")))) }}
{{- include "wardround.service" (list $ "registry" (dict "registry" 7450 "enrolment" 7451)) }}
{{- include "wardround.disruptionBudget" $own }}
{{- if not $stateless }}{{ include "wardround.claim" $own }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
data:
  wishes.json: {{ dict "secrets" $secrets "models" $.Values.models | toJson | quote }}
  {{- with .aggregator }}
  address: {{ quote . }}
  {{- end }}
---
{{ include "wardround.statefulSet" $own }}
  template:
    metadata: {{- include "wardround.podMetadata" $own | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list $ $values) | nindent 6 }}
      {{- include "wardround.spread" $own | nindent 6 }}
      serviceAccountName: {{ $name }}
      containers:
        - name: registry
          {{- include "wardround.container" $own | nindent 10 }}
          {{- if $.Values.maintenance }}
          {{- include "wardround.idle" . | nindent 10 }}
          {{- else }}
          args:
            - registry
            - run
            - --host=0.0.0.0
            - --metrics-port=9090
            - {{ printf "--advertise=%s" .advertise | quote }}
            - --keep-days={{ $values.keepDays }}
            {{- if $follows }}
            - --follow=/secret/credentials.json
            {{- end }}
          {{- include "wardround.probes" (list "httpGet: {path: /healthz, port: metrics}" "httpGet: {path: /readyz, port: metrics}") | nindent 10 }}
          {{- end }}
          env:
            - {name: WARDROUND_OBJECTS_URL, value: {{ quote $values.s3.url }}}
            {{- with $values.postgresql.existingSecret }}
            - name: WARDROUND_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote . }}, key: url}}
            {{- end }}
            {{- if and $follows $.Values.hub.proxy }}
            - {name: grpc_proxy, value: {{ quote $.Values.hub.proxy }}}
            {{- end }}
            {{- with $values.env }}{{ toYaml . | nindent 12 }}{{ end }}
          {{- with $values.s3.existingSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          ports:
            - {name: registry, containerPort: 7450}
            - {name: enrolment, containerPort: 7451}
            - {name: metrics, containerPort: 9090}
          resources: {{ toJson $values.resources }}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            {{- if $follows }}
            - {name: secret, mountPath: /secret, readOnly: true}
            {{- end }}
            {{- if .aggregator }}
            # Where `wardround study submit`, run in this container, looks for the aggregator.
            - {name: aggregator, mountPath: /data/aggregator, readOnly: true}
            {{- end }}
        {{- if not $.Values.maintenance }}
        - name: steward
          {{- include "wardround.container" $own | nindent 10 }}
          args: [cluster, steward, --host=0.0.0.0, --config-map={{ $name }}]
          ports: [{name: steward, containerPort: 9091}]
          livenessProbe: {tcpSocket: {port: steward}, initialDelaySeconds: 60, periodSeconds: 30}
          resources: {{ toJson $values.steward.resources }}
          volumeMounts:
            - {name: data, mountPath: /data, readOnly: true}
            - {{ include "wardround.tokenMount" . }}
        {{- end }}
      volumes:
        - name: data
          {{- if $stateless }}
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: {claimName: {{ include "wardround.claimName" $own }}}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        - {{ include "wardround.tokenVolume" . | indent 10 | trim }}
        {{- if $follows }}
        - {{ include "wardround.secretVolume" (list $ "membership" "credentials.json") | indent 10 | trim }}
        {{- end }}
        {{- if .aggregator }}
        - name: aggregator
          configMap: {name: {{ $name }}, items: [{key: address, path: address}]}
        {{- end }}
{{- end }}
