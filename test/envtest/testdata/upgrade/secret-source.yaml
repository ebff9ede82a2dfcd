apiVersion: v1
kind: Secret
metadata:
  name: source
  namespace: upgrade-secret-source
  uid: d8f13d22-860e-47c2-8079-e9fe5a90dca0
stringData:
  all.yaml: |
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: migrate
    spec:
      backoffLimit: 0
      template:
        spec:
          containers:
          - env:
            - name: PASSWORD
              value: hunter2-marker
            image: example.invalid/app:1
            name: app
          restartPolicy: Never
      ttlSecondsAfterFinished: 0

    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, immutable: true, data: {key: "one"}}
    ---
    apiVersion: v1
    immutable: true
    kind: Secret
    metadata:
      annotations:
        forcesync.dev/recreate-on: /data
      name: login
    stringData:
      key: hunter2-marker
type: Opaque
---
apiVersion: v1
data:
  key: one
immutable: true
kind: ConfigMap
metadata:
  annotations:
    forcesync.dev/owner: upgrade-secret-source/app
    forcesync.dev/revision: v1-976a28b9eea05772-44136fa3
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:key: {}
      f:immutable: {}
      f:metadata:
        f:annotations:
          f:forcesync.dev/owner: {}
          f:forcesync.dev/revision: {}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T13:26:52Z"
  name: app
  namespace: upgrade-secret-source
  uid: fcff7c7c-0716-4fc5-b937-c1c6049b940a
---
apiVersion: v1
data:
  key: aHVudGVyMi1tYXJrZXI=
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/owner: upgrade-secret-source/app
    forcesync.dev/revision: v1-6f05187f136b3b75-44136fa3
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:key: {}
      f:immutable: {}
      f:metadata:
        f:annotations:
          f:forcesync.dev/owner: {}
          f:forcesync.dev/revision: {}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T13:26:52Z"
  name: login
  namespace: upgrade-secret-source
  uid: fffe13c2-a9b9-4243-8400-4a2e5f744acf
type: Opaque
---
apiVersion: v1
data:
  key: b25l
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/owner: upgrade-secret-source/app
    forcesync.dev/revision: v1-069c0d5990265f24-44136fa3
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1:
      f:data:
        f:key: {}
      f:immutable: {}
      f:metadata:
        f:annotations:
          f:forcesync.dev/owner: {}
          f:forcesync.dev/revision: {}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T13:26:52Z"
  name: inline
  namespace: upgrade-secret-source
  uid: e585a493-e0fd-4e64-8908-871e6cdb0d5e
type: Opaque
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  annotations:
    forcesync.dev/requested-at: request-10
  name: app
  namespace: upgrade-secret-source
  uid: aadf143e-302d-475d-bc25-781bc1670065
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force:
    approval: Automatic
    blockedAfterSeconds: 300
    policy: OnChange
    propagation: Auto
    volumeClaims: Keep
  intervalSeconds: 600
  manifests:
  - apiVersion: v1
    immutable: true
    kind: Secret
    metadata:
      name: inline
    stringData:
      key: one
  manifestsFrom:
  - kind: Secret
    name: source
  prune: true
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T13:26:54Z"
    message: Every object matches its manifest.
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-29T13:26:52Z"
    message: Every object matches its manifest.
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: Synced
  lastHandledRequestedAt: request-10
  objects:
  - action: Create
    apiVersion: v1
    fingerprint: 419f301de9c6-7c624c90
    kind: Secret
    name: inline
    namespace: upgrade-secret-source
    revision: v1-069c0d5990265f24-44136fa3
    uid: e585a493-e0fd-4e64-8908-871e6cdb0d5e
  - action: Create
    apiVersion: v1
    fingerprint: 06a499e99db6-3b4f7738
    kind: ConfigMap
    name: app
    namespace: upgrade-secret-source
    revision: v1-976a28b9eea05772-44136fa3
    uid: fcff7c7c-0716-4fc5-b937-c1c6049b940a
  - action: Create
    apiVersion: v1
    fingerprint: 1572aaaaeef0-d4e87a68
    kind: Secret
    name: login
    namespace: upgrade-secret-source
    revision: v1-6f05187f136b3b75-44136fa3
    uid: fffe13c2-a9b9-4243-8400-4a2e5f744acf
  - action: Create
    apiVersion: batch/v1
    fingerprint: 1dd6b0959d1d-611ab14a
    kind: Job
    name: migrate
    namespace: upgrade-secret-source
    result: Complete
    revision: v1-49eb95411df1ffcc-44136fa3
    uid: a256bf99-97d5-4a4f-98c8-2a4780ec00af
  observedGeneration: 1
  sourceRevision: sha256:836a85e9e494f8120b7cfbb83b549925df2321c12593f4abadd66b44c743ee0b
  synced: 4/4
