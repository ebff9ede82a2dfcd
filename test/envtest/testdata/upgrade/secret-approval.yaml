apiVersion: v1
kind: Secret
metadata:
  name: source
  namespace: upgrade-secret-approval
  uid: 6b30de32-2420-470a-b17d-f305228eca9a
stringData:
  all.yaml: |-
    ---
    {apiVersion: v1, kind: ConfigMap, metadata: {name: app}, immutable: true, data: {key: "two"}}
    ---
    {apiVersion: v1, kind: Secret, metadata: {name: login}, immutable: true, stringData: {key: two}}
type: Opaque
---
apiVersion: v1
data:
  key: one
immutable: true
kind: ConfigMap
metadata:
  annotations:
    forcesync.dev/owner: upgrade-secret-approval/app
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
  namespace: upgrade-secret-approval
  uid: 0dec8ad2-18d2-477d-9f40-ba01566559e4
---
apiVersion: v1
data:
  key: b25l
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/owner: upgrade-secret-approval/app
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
  name: login
  namespace: upgrade-secret-approval
  uid: 7e1f1b58-a133-4a9a-a848-817593766ea4
type: Opaque
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  name: app
  namespace: upgrade-secret-approval
  uid: 7f206304-d998-4ee3-bcbb-466dd2dd9d46
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force:
    approval: Manual
    blockedAfterSeconds: 300
    policy: IfImmutable
    propagation: Auto
    volumeClaims: Keep
  intervalSeconds: 600
  manifestsFrom:
  - kind: Secret
    name: source
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T13:26:53Z"
    message: 'ConfigMap upgrade-secret-approval/app: the change to data needs a recreate,
      and approval is Manual. Note: running Pods may keep the old content of an immutable
      ConfigMap until they restart. To approve: kubectl annotate forcesync app -n
      upgrade-secret-approval --overwrite forcesync.dev/approve=3cce3ec0580f (1 more
      in status.objects.)'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-29T13:26:53Z"
    message: 'ConfigMap upgrade-secret-approval/app: the change to data needs a recreate,
      and approval is Manual. Note: running Pods may keep the old content of an immutable
      ConfigMap until they restart. To approve: kubectl annotate forcesync app -n
      upgrade-secret-approval --overwrite forcesync.dev/approve=3cce3ec0580f (1 more
      in status.objects.)'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "False"
    type: Synced
  - lastTransitionTime: "2026-12-29T13:26:53Z"
    message: 'ConfigMap upgrade-secret-approval/app: the change to data needs a recreate,
      and approval is Manual. Note: running Pods may keep the old content of an immutable
      ConfigMap until they restart. To approve: kubectl annotate forcesync app -n
      upgrade-secret-approval --overwrite forcesync.dev/approve=3cce3ec0580f (1 more
      in status.objects.)'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "True"
    type: Reconciling
  objects:
  - action: Recreate
    apiVersion: v1
    approvalID: 3cce3ec0580f
    fingerprint: 06a499e99db6-ca293837
    kind: ConfigMap
    message: 'ConfigMap upgrade-secret-approval/app: the change to data needs a recreate,
      and approval is Manual. Note: running Pods may keep the old content of an immutable
      ConfigMap until they restart. To approve: kubectl annotate forcesync app -n
      upgrade-secret-approval --overwrite forcesync.dev/approve=3cce3ec0580f'
    name: app
    namespace: upgrade-secret-approval
    reason: AwaitingApproval
    replacement:
      fields:
      - data
      oldUID: 0dec8ad2-18d2-477d-9f40-ba01566559e4
      step: Planned
    revision: v1-976a28b9eea05772-44136fa3
    uid: 0dec8ad2-18d2-477d-9f40-ba01566559e4
  - action: Recreate
    apiVersion: v1
    approvalID: 8d5da6526b1e
    fingerprint: 419f301de9c6-849f884c
    kind: Secret
    message: 'Secret upgrade-secret-approval/login: the change to data needs a recreate,
      and approval is Manual. Note: running Pods may keep the old content of an immutable
      Secret until they restart. To approve: kubectl annotate forcesync app -n upgrade-secret-approval
      --overwrite forcesync.dev/approve=8d5da6526b1e'
    name: login
    namespace: upgrade-secret-approval
    reason: AwaitingApproval
    replacement:
      fields:
      - data
      oldUID: 7e1f1b58-a133-4a9a-a848-817593766ea4
      step: Planned
    revision: v1-069c0d5990265f24-44136fa3
    uid: 7e1f1b58-a133-4a9a-a848-817593766ea4
  observedGeneration: 1
  sourceRevision: sha256:e0a2cb7f3714616dd21b58df0f91dc5f536b514c4b69ba69b8b782f29abe38b9
  synced: 0/2
