apiVersion: v1
kind: Namespace
metadata:
  name: forcesync-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forcesync
  namespace: forcesync-system
  labels:
    app.kubernetes.io/name: forcesync
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: forcesync
  template:
    metadata:
      labels:
        app.kubernetes.io/name: forcesync
    spec:
      serviceAccountName: forcesync
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: manager
        image: localhost/forcesync:dev
        imagePullPolicy: IfNotPresent
        args:
        - --leader-elect
        - --health-probe-bind-address=:8081
        - --metrics-bind-address=:8443
        env:
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef: {fieldPath: metadata.namespace}
        - name: MEMORY_LIMIT
          valueFrom:
            resourceFieldRef: {resource: limits.memory}
        ports:
        - {name: health, containerPort: 8081}
        - {name: metrics, containerPort: 8443}
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 1Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: forcesync-metrics
  namespace: forcesync-system
  labels:
    app.kubernetes.io/name: forcesync
spec:
  selector:
    app.kubernetes.io/name: forcesync
  ports:
  - {name: metrics, port: 8443, targetPort: metrics}
