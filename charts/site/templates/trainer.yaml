{{- $own := list . "trainer" }}
{{- $name := include "wardround.name" $own }}
{{- $values := .Values.trainer }}
{{- $placed := $values.placement.enabled }}
{{- if and .Values.hub.invitation .Values.hub.existingSecret }}
{{- fail "give only one of hub.invitation and hub.existingSecret" }}
{{- end }}
{{- if not (include "site.federated" .) }}
{{- if or $values.datasets $placed }}
{{- fail "trainer.datasets and trainer.placement need a hub: set hub.invitation, or hub.address once joined" }}
{{- end }}
{{- else }}

{{- $membership := include "wardround.name" (list . "membership") }}
{{- $rules := list (dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $membership) "verbs" (list "get" "patch")) }}
{{- $datasets := dict }}
{{- range $name, $dataset := $values.datasets }}
{{- $path := printf "/datasets/%s/%s" $name (.path | default "") | clean }}
{{- $_ := set $datasets $name (merge (dict "path" $path) (pick . "reading" "budget")) }}
{{- end }}
{{- $policy := dict }}
{{- range $key, $value := $values.policy }}{{ $_ := set $policy (snakecase $key) $value }}{{ end }}
{{- $settings := dict "hub" .Values.hub.address "proxy" .Values.hub.proxy "secret" $membership "policy" $policy "datasets" $datasets }}
{{- if $placed }}
{{- $job := list (include "wardround.name" (list . "training")) }}
{{- with $values.placement }}
{{- $site := required "trainer.placement.site: name the value of the label that marks this site's nodes" .site }}
{{- $_ := set $settings "placement" (dict "name" (first $job) "site" $site "site_label" .siteLabel "distance_label" .distanceLabel "distances" .distances) }}
{{- end }}
{{- $rules = concat $rules (list
  (dict "apiGroups" (list "") "resources" (list "podtemplates") "resourceNames" $job "verbs" (list "get"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list"))
  (dict "apiGroups" (list "batch") "resources" (list "jobs") "verbs" (list "create"))
  (dict "apiGroups" (list "batch") "resources" (list "jobs") "resourceNames" $job "verbs" (list "get" "delete"))) }}
{{- end }}

{{- include "wardround.claim" $own }}
{{- include "wardround.account" (list . "trainer" $rules) }}
{{- include "wardround.emptySecret" (list . "membership") }}
{{- with .Values.hub.invitation }}
{{- include "wardround.emptySecret" (list $ "invitation") }}
data: {invitation: {{ b64enc . }}}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "wardround.metadata" $own | nindent 2 }}
data:
  values.json: {{ toJson $settings | quote }}
---
{{ include "wardround.statefulSet" $own }}
  template:
    metadata: {{- include "wardround.podMetadata" (list . "trainer" $settings .Values.hub.invitation) | nindent 6 }}
    spec:
      {{- include "wardround.pod" (list . $values) | nindent 6 }}
      {{- with include "site.together" . }}{{ trim . | nindent 6 }}{{ end }}
      {{- if $placed }}
      # It mounts the datasets too, so it stays within the site.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: {{ quote $values.placement.siteLabel }}, operator: In, values: [{{ quote $values.placement.site }}]}
      {{- end }}
      serviceAccountName: {{ $name }}
      containers:
        - name: trainer
          {{- include "wardround.container" $own | nindent 10 }}
          {{- if .Values.maintenance }}
          {{- include "wardround.idle" . | nindent 10 }}
          {{- else }}
          args: [cluster, trainer, --host=0.0.0.0, --values=/values/values.json]
          {{- $probe := "httpGet: {path: /metrics, port: metrics}" }}
          {{- include "wardround.probes" (list $probe $probe) | nindent 10 }}
          {{- end }}
          env:
            - name: WARDROUND_TOKEN
              valueFrom:
                secretKeyRef:
                  name: {{ .Values.hub.existingSecret | default (include "wardround.name" (list . "invitation")) | quote }}
                  key: invitation
                  optional: true
            {{- include "site.trainerEnv" . | nindent 12 }}
          ports: [{name: metrics, containerPort: 9090}]
          resources: {{ ternary (toJson $values.placement.residentResources) (include "site.resources" $values) $placed }}
          volumeMounts:
            - {name: values, mountPath: /values, readOnly: true}
            - {{ include "wardround.tokenMount" . }}
            {{- include "site.trainerMounts" . | nindent 12 }}
      volumes:
        - {name: values, configMap: {name: {{ $name }}}}
        - {{ include "wardround.tokenVolume" . | indent 10 | trim }}
        {{- include "site.trainerVolumes" . | nindent 8 }}
{{- end }}
