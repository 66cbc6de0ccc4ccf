{{- if and .Values.trainer.placement.enabled (not .Values.maintenance) }}
{{- range .Values.clinic.enabled | ternary (list "trainer" "clinic") (list "trainer") }}
{{- if ne (get $.Values .).persistence.accessMode "ReadWriteMany" }}
{{- fail (printf "%s.persistence.accessMode must be ReadWriteMany with trainer.placement, since the Job mounts that volume on another node" .) }}
{{- end }}
{{- end }}
# The trainer makes its Job from this, adding only the affinity.
apiVersion: v1
kind: PodTemplate
metadata: {{- include "wardround.metadata" (list . "training") | nindent 2 }}
template:
  metadata: {{- include "wardround.podMetadata" (list . "training") | nindent 4 }}
  spec:
    {{- include "wardround.pod" (list . .Values.trainer) | nindent 4 }}
    restartPolicy: OnFailure
    containers:
      - name: training
        {{- include "wardround.container" (list . "trainer") | nindent 8 }}
        args: [cluster, training-job, --host=0.0.0.0]
        env: {{- include "site.trainerEnv" . | nindent 10 }}
        ports: [{name: metrics, containerPort: 9090}]
        resources: {{ include "site.resources" .Values.trainer }}
        volumeMounts: {{- include "site.trainerMounts" . | nindent 10 }}
    volumes: {{- include "site.trainerVolumes" . | nindent 6 }}
{{- end }}
