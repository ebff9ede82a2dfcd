apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app: db
  name: data-db-0
  namespace: upgrade-small-claims
  uid: d5bb164c-4ecc-4b7e-91c1-d0ee05b975fe
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  storageClassName: upgrade-small-claims
  volumeMode: Filesystem
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  finalizers:
  - kubernetes.io/pvc-protection
  labels:
    app: db
  name: data-db-1
  namespace: upgrade-small-claims
  uid: 2d6d8808-dd73-4a6e-8eb0-52935550f191
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 1Gi
  storageClassName: upgrade-small-claims
  volumeMode: Filesystem
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  annotations:
    forcesync.dev/owner: upgrade-small-claims/app
    forcesync.dev/revision: v1-919a24f6e4f0acdc-44136fa3
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          f:forcesync.dev/owner: {}
          f:forcesync.dev/revision: {}
      f:spec:
        f:replicas: {}
        f:selector: {}
        f:serviceName: {}
        f:template:
          f:metadata:
            f:labels:
              f:app: {}
          f:spec:
            f:containers:
              k:{"name":"db"}:
                .: {}
                f:image: {}
                f:name: {}
                f:volumeMounts:
                  k:{"mountPath":"/data"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
        f:volumeClaimTemplates: {}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T13:26:55Z"
  name: db
  namespace: upgrade-small-claims
  uid: 4f77f7db-be50-442d-a0d7-11c5a02385f5
spec:
  persistentVolumeClaimRetentionPolicy:
    whenDeleted: Retain
    whenScaled: Retain
  podManagementPolicy: OrderedReady
  replicas: 2
  revisionHistoryLimit: 10
  selector:
    matchLabels:
      app: db
  serviceName: db
  template:
    metadata:
      labels:
        app: db
    spec:
      containers:
      - image: example.invalid/db:1
        imagePullPolicy: IfNotPresent
        name: db
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /data
          name: data
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
  updateStrategy:
    rollingUpdate:
      partition: 0
    type: RollingUpdate
  volumeClaimTemplates:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 2Gi
      storageClassName: upgrade-small-claims
      volumeMode: Filesystem
    status:
      phase: Pending
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  name: app
  namespace: upgrade-small-claims
  uid: 65a33545-d618-405f-906e-6c56d2ec458f
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force:
    approval: Automatic
    blockedAfterSeconds: 300
    policy: IfImmutable
    propagation: Auto
    volumeClaims: Keep
  intervalSeconds: 600
  manifests:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: db
    spec:
      replicas: 2
      selector:
        matchLabels:
          app: db
      serviceName: db
      template:
        metadata:
          labels:
            app: db
        spec:
          containers:
          - image: example.invalid/db:1
            name: db
            volumeMounts:
            - mountPath: /data
              name: data
      volumeClaimTemplates:
      - metadata:
          name: data
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 2Gi
          storageClassName: upgrade-small-claims
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T13:26:55Z"
    message: 'Every object matches its manifest. StatefulSet upgrade-small-claims/db:
      the claims data-db-0, data-db-1 kept their size. Set spec.force.volumeClaims:
      Expand to grow them.'
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T13:26:55Z"
    message: 'Every object matches its manifest. StatefulSet upgrade-small-claims/db:
      the claims data-db-0, data-db-1 kept their size. Set spec.force.volumeClaims:
      Expand to grow them.'
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: Synced
  history:
  - apiVersion: apps/v1
    fields:
    - spec
    finishedAt: "2026-12-29T13:26:55Z"
    kind: StatefulSet
    name: db
    namespace: upgrade-small-claims
    newUID: 4f77f7db-be50-442d-a0d7-11c5a02385f5
    oldUID: bf176da6-6cda-4648-a3ee-0160b9cd42c8
    outcome: Replaced
    startedAt: "2026-12-29T13:26:54Z"
  objects:
  - action: Recreate
    apiVersion: apps/v1
    fingerprint: cb90e102f4c4-55a2dc77
    kind: StatefulSet
    message: 'StatefulSet upgrade-small-claims/db: the claims data-db-0, data-db-1
      kept their size. Set spec.force.volumeClaims: Expand to grow them.'
    name: db
    namespace: upgrade-small-claims
    reason: ClaimsNotExpanded
    revision: v1-919a24f6e4f0acdc-44136fa3
    uid: 4f77f7db-be50-442d-a0d7-11c5a02385f5
  observedGeneration: 1
  synced: 1/1
