{{- $values := .Values.loadTest }}
{{- if $values.model }}
# Never runs by itself: it is the pattern for `kubectl create job --from`.
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "wardround.metadata" (list . "load") | nindent 2 }}
spec:
  suspend: true
  schedule: "0 0 1 1 *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata: {{- include "wardround.podMetadata" (list . "load") | nindent 10 }}
        spec:
          {{- include "wardround.pod" (list . $values) | nindent 10 }}
          restartPolicy: Never
          containers:
            - name: load
              {{- include "wardround.container" (list . "inference") | nindent 14 }}
              args:
                - cluster
                - load
                - --model={{ $values.model }}
                - --url={{ include "site.inferenceUrl" . }}
                - --grpc-address={{ include "wardround.name" (list . "inference-headless") }}.{{ .Release.Namespace }}.svc.{{ .Values.clusterDomain }}:8500
                - --callers={{ $values.callers }}
                - --rate={{ $values.rate }}
                - --seconds={{ $values.seconds }}
                {{- if eq .Values.inference.tls.mode "issued" }}
                - --authority=/secret/authority.pem
                {{- end }}
                {{- if $values.feedRollouts }}
                - --feed-rollouts
                {{- end }}
                {{- if $values.existingClaim }}
                - {{ printf "--data=/images/%s" $values.path | quote }}
                {{- end }}
              env:
                - name: WARDROUND_KEY
                  valueFrom: {secretKeyRef: {name: {{ include "wardround.name" (list . "load") }}, key: key}}
              resources: {{ toJson $values.resources }}
              volumeMounts:
                - {name: secret, mountPath: /secret, readOnly: true}
                {{- if $values.existingClaim }}
                - {name: images, mountPath: /images, readOnly: true}
                {{- end }}
          volumes:
            - {{ include "wardround.secretVolume" (list . "load" "authority.pem") | indent 14 | trim }}
            {{- with $values.existingClaim }}
            - {name: images, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
            {{- end }}
{{- end }}
