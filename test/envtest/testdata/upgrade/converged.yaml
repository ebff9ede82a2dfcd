apiVersion: v1
data: {key: one}
immutable: true
kind: ConfigMap
metadata:
  annotations: {forcesync.dev/owner: upgrade-converged/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:data': {'f:key': {}}, 'f:immutable': {}, 'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: app
  namespace: upgrade-converged
  uid: e1255b83-c0dc-4912-a409-86c57e68d563
---
apiVersion: v1
data: {password: aHVudGVyMi1tYXJrZXI=}
immutable: true
kind: Secret
metadata:
  annotations: {forcesync.dev/owner: upgrade-converged/app, forcesync.dev/revision: v1-330af493b707330f-44136fa3}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:data': {'f:password': {}}, 'f:immutable': {}, 'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: login
  namespace: upgrade-converged
  uid: 50800416-5559-4f04-987d-706459c76701
type: Opaque
---
apiVersion: v1
kind: Service
metadata:
  annotations: {forcesync.dev/owner: upgrade-converged/app, forcesync.dev/revision: v1-0178ec9b96291eef-44136fa3}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}, 'f:spec': {'f:ports': {'k:{"port":80,"protocol":"TCP"}': {.: {}, 'f:port': {}}}, 'f:selector': {}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: web
  namespace: upgrade-converged
  uid: 20da05ce-6af6-401c-8189-bbb626fba51b
spec:
  internalTrafficPolicy: Cluster
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports: [{port: 80, protocol: TCP, targetPort: 80}]
  selector: {app: web}
  sessionAffinity: None
  type: ClusterIP
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    deployment.kubernetes.io/revision: "1"
    forcesync.dev/owner: upgrade-converged/app
    forcesync.dev/revision: v1-15f6a5a2a6ccd215-44136fa3
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1: {'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}, 'f:spec': {'f:selector': {}, 'f:template': {'f:metadata': {'f:labels': {'f:app': {}, 'f:tier': {}}}, 'f:spec': {'f:containers': {'k:{"name":"web"}': {.: {}, 'f:image': {}, 'f:name': {}}}}}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: web
  namespace: upgrade-converged
  uid: f2e1bc95-12e9-446f-a116-07047faf1bda
spec:
  progressDeadlineSeconds: 600
  replicas: 1
  revisionHistoryLimit: 10
  selector: {matchLabels: {app: web}}
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}, type: RollingUpdate}
  template:
    metadata: {labels: {app: web, tier: web}}
    spec:
      containers:
      - image: example.invalid/web:1
        imagePullPolicy: IfNotPresent
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations: {forcesync.dev/owner: upgrade-converged/app, forcesync.dev/revision: v1-fea8bf5c81a6fd93-44136fa3}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1: {'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}, 'f:spec': {'f:replicas': {}, 'f:selector': {}, 'f:serviceName': {}, 'f:template': {'f:metadata': {'f:labels': {'f:app': {}}}, 'f:spec': {'f:containers': {'k:{"name":"db"}': {.: {}, 'f:image': {}, 'f:name': {}, 'f:volumeMounts': {'k:{"mountPath":"/data"}': {.: {}, 'f:mountPath': {}, 'f:name': {}}}}}}}, 'f:volumeClaimTemplates': {}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: db
  namespace: upgrade-converged
  uid: 419647a0-ae6a-4ef0-acf4-ff032f64b540
spec:
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Retain, whenScaled: Retain}
  podManagementPolicy: OrderedReady
  replicas: 2
  revisionHistoryLimit: 10
  selector: {matchLabels: {app: db}}
  serviceName: db
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
      - image: example.invalid/db:1
        imagePullPolicy: IfNotPresent
        name: db
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts: [{mountPath: /data, name: data}]
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
  updateStrategy: {rollingUpdate: {partition: 0}, type: RollingUpdate}
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data}
    spec:
      accessModes: [ReadWriteOnce]
      resources: {requests: {storage: 1Gi}}
      storageClassName: upgrade-converged
      volumeMode: Filesystem
    status: {phase: Pending}
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata: {name: app, namespace: upgrade-converged, uid: 82030a93-2126-4a4b-b2cf-a82879c4ffa7}
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Automatic, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  manifests:
  - {apiVersion: v1, data: {key: one}, immutable: true, kind: ConfigMap, metadata: {name: app}}
  - apiVersion: v1
    immutable: true
    kind: Secret
    metadata: {name: login}
    stringData: {password: hunter2-marker}
  - {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], selector: {app: web}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web, tier: web}}
        spec: {containers: [{image: 'example.invalid/web:1', name: web}]}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: db}
    spec:
      replicas: 2
      selector: {matchLabels: {app: db}}
      serviceName: db
      template:
        metadata: {labels: {app: db}}
        spec: {containers: [{image: 'example.invalid/db:1', name: db, volumeMounts: [{mountPath: /data, name: data}]}]}
      volumeClaimTemplates:
      - metadata: {name: data}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName: upgrade-converged}
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: Every object matches its manifest.
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:49Z"
    message: Every object matches its manifest.
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: Synced
  objects:
  - action: Create
    apiVersion: v1
    fingerprint: 06a499e99db6-8a6a8451
    kind: ConfigMap
    name: app
    namespace: upgrade-converged
    revision: v1-976a28b9eea05772-44136fa3
    uid: e1255b83-c0dc-4912-a409-86c57e68d563
  - action: Create
    apiVersion: v1
    fingerprint: bd921e96de03-5351fd5f
    kind: Secret
    name: login
    namespace: upgrade-converged
    revision: v1-330af493b707330f-44136fa3
    uid: 50800416-5559-4f04-987d-706459c76701
  - action: Create
    apiVersion: v1
    fingerprint: 67b9a76f29d4-757e7699
    kind: Service
    name: web
    namespace: upgrade-converged
    revision: v1-0178ec9b96291eef-44136fa3
    uid: 20da05ce-6af6-401c-8189-bbb626fba51b
  - action: Create
    apiVersion: apps/v1
    fingerprint: 43b6a3c5bb19-e228f6c4
    kind: Deployment
    name: web
    namespace: upgrade-converged
    revision: v1-15f6a5a2a6ccd215-44136fa3
    uid: f2e1bc95-12e9-446f-a116-07047faf1bda
  - action: Create
    apiVersion: apps/v1
    fingerprint: cd28697eb9d2-ecd71fd2
    kind: StatefulSet
    name: db
    namespace: upgrade-converged
    revision: v1-fea8bf5c81a6fd93-44136fa3
    uid: 419647a0-ae6a-4ef0-acf4-ff032f64b540
  observedGeneration: 1
  synced: 5/5
