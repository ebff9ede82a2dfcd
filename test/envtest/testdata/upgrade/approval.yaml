apiVersion: v1
data: {key: one}
immutable: true
kind: ConfigMap
metadata:
  annotations: {forcesync.dev/owner: upgrade-approval/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:data': {'f:key': {}}, 'f:immutable': {}, 'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:48Z"
  name: app
  namespace: upgrade-approval
  uid: 2b5fa42e-4bbc-4bfe-8a1f-4270be6f7fb8
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata: {name: app, namespace: upgrade-approval, uid: f0131ea6-f18a-4a6b-8683-4ce17c25dfd6}
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Manual, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  manifests: [{apiVersion: v1, data: {key: two}, immutable: true, kind: ConfigMap, metadata: {name: app}}]
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T12:18:49Z"
    message: 'ConfigMap upgrade-approval/app: the change to data needs a recreate, and approval is Manual. Note: running Pods may keep the old content of an immutable ConfigMap until they restart. To approve: kubectl annotate forcesync app -n upgrade-approval --overwrite forcesync.dev/approve=8fdc43c14111'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:49Z"
    message: 'ConfigMap upgrade-approval/app: the change to data needs a recreate, and approval is Manual. Note: running Pods may keep the old content of an immutable ConfigMap until they restart. To approve: kubectl annotate forcesync app -n upgrade-approval --overwrite forcesync.dev/approve=8fdc43c14111'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "False"
    type: Synced
  - lastTransitionTime: "2026-12-29T12:18:49Z"
    message: 'ConfigMap upgrade-approval/app: the change to data needs a recreate, and approval is Manual. Note: running Pods may keep the old content of an immutable ConfigMap until they restart. To approve: kubectl annotate forcesync app -n upgrade-approval --overwrite forcesync.dev/approve=8fdc43c14111'
    observedGeneration: 1
    reason: AwaitingApproval
    status: "True"
    type: Reconciling
  objects:
  - action: Recreate
    apiVersion: v1
    approvalID: 8fdc43c14111
    fingerprint: 06a499e99db6-59ed7c70
    kind: ConfigMap
    message: 'ConfigMap upgrade-approval/app: the change to data needs a recreate, and approval is Manual. Note: running Pods may keep the old content of an immutable ConfigMap until they restart. To approve: kubectl annotate forcesync app -n upgrade-approval --overwrite forcesync.dev/approve=8fdc43c14111'
    name: app
    namespace: upgrade-approval
    reason: AwaitingApproval
    replacement: {fields: [data], oldUID: 2b5fa42e-4bbc-4bfe-8a1f-4270be6f7fb8, step: Planned}
    revision: v1-976a28b9eea05772-44136fa3
    uid: 2b5fa42e-4bbc-4bfe-8a1f-4270be6f7fb8
  observedGeneration: 1
  synced: 0/1
