{{- $secret := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data:
  password: {{ if $secret }}{{ $secret.data.password }}{{ else }}{{ randAlphaNum 16 | b64enc }}{{ end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {release: "{{ .Values.release }}"}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web-{{ .Values.release }}}, ports: [{port: 80}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web-{{ .Values.release }}}}
  template:
    metadata: {labels: {app: web-{{ .Values.release }}}}
    spec:
      containers:
      - name: web
        image: example.invalid/web
        workingDir: /{{ .Values.level }}
        {{- if .Values.debug }}
        args: [--debug]
        {{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    spec:
      restartPolicy: {{ .Values.restartPolicy }}
      containers: [{name: migrate, image: "example.invalid/migrate:{{ .Values.release }}"}]
{{- if .Values.database }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: example.invalid/db}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], storageClassName: {{ .Release.Namespace }}, resources: {requests: {storage: {{ .Values.release }}Gi}}}
{{- end }}
{{- with .Values.uploads }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {storageClassName: "", accessModes: [{{ . }}], resources: {requests: {storage: 1Gi}}}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata: {name: backup, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-delete-policy: hook-succeeded}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: backup, image: example.invalid/backup}]
{{- end }}
