{{- $name := include "forcesync.name" . }}
{{- $metrics := include "forcesync.metricsEnabled" . }}
{{- $certificate := and $metrics .Values.metrics.certificateSecret -}}
apiVersion: apps/v1
kind: Deployment
{{ include "forcesync.metadata" (dict "root" . "name" $name "namespace" .Release.Namespace) }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "forcesync.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "forcesync.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        {{- with .Values.image }}
        image: {{ ternary (print .repository ":" (.tag | default $.Chart.AppVersion)) (print .repository "@" .digest) (empty .digest) | quote }}
        imagePullPolicy: {{ .pullPolicy }}
        {{- end }}
        args:
        {{- /* Even one replica overlaps with its successor in a rollout. */}}
        - --leader-elect
        - --health-probe-bind-address=:8081
        - --concurrent={{ int .Values.concurrent }}
        - --node-port-range={{ .Values.nodePortRange }}
        - --zap-log-level={{ .Values.logLevel }}
        {{- with .Values.watchNamespaces }}
        - --watch-namespaces={{ sortAlpha . | join "," }}
        {{- end }}
        {{- if $metrics }}
        - --metrics-bind-address=:{{ int .Values.metrics.port }}
        - --metrics-secure={{ .Values.metrics.secure }}
        {{- end }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: health, containerPort: 8081}
        {{- if $metrics }}
        - {name: metrics, containerPort: {{ int .Values.metrics.port }}}
        {{- end }}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
      {{- if $certificate }}
        volumeMounts:
        {{- /* Where controller-runtime looks for a certificate. */}}
        - {name: certificate, mountPath: /tmp/k8s-metrics-server/serving-certs, readOnly: true}
      volumes:
      - name: certificate
        secret:
          secretName: {{ quote $certificate }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  {{- include "forcesync.selectorLabels" . | nindent 18 }}
        {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "nodeSelector" "priorityClassName" "tolerations" "topologySpreadConstraints" }}
      {{- if $value }}
      {{- dict $field $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
