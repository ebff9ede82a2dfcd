apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  finalizers: [forcesync.dev/finalizer]
  name: app
  namespace: upgrade-restoring
  uid: 4848a8b1-8e28-4716-a284-6d5ce28e39d3
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Automatic, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  manifests: [{apiVersion: v1, data: {key: two}, immutable: true, kind: ConfigMap, metadata: {name: app}}]
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T12:18:54Z"
    message: 'ConfigMap upgrade-restoring/app: configmaps "app" is forbidden: ValidatingAdmissionPolicy ''rule-29'' with binding ''rule-29'' denied request: the house rules forbid this. Change the manifest, or the rule that denies it.'
    observedGeneration: 1
    reason: Denied
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:54Z"
    message: 'ConfigMap upgrade-restoring/app: configmaps "app" is forbidden: ValidatingAdmissionPolicy ''rule-29'' with binding ''rule-29'' denied request: the house rules forbid this. Change the manifest, or the rule that denies it.'
    observedGeneration: 1
    reason: Denied
    status: "False"
    type: Synced
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-restoring/app: configmaps "app" is forbidden: ValidatingAdmissionPolicy ''rule-29'' with binding ''rule-29'' denied request: the house rules forbid this. Change the manifest, or the rule that denies it.'
    observedGeneration: 1
    reason: Denied
    status: "True"
    type: Reconciling
  objects:
  - action: Recreate
    apiVersion: v1
    attempt:
      cause: 'configmaps "app" is forbidden: ValidatingAdmissionPolicy ''rule-29'' with binding ''rule-29'' denied request: the house rules forbid this'
      revision: v1-11f17f41c001d285-44136fa3
    fingerprint: 06a499e99db6-782c714e
    kind: ConfigMap
    message: 'ConfigMap upgrade-restoring/app: configmaps "app" is forbidden: ValidatingAdmissionPolicy ''rule-29'' with binding ''rule-29'' denied request: the house rules forbid this. Change the manifest, or the rule that denies it.'
    name: app
    namespace: upgrade-restoring
    reason: Denied
    replacement:
      fields: [data]
      journal: j2hww2xf8g
      oldUID: 5d5e5221-b6bf-4e65-be83-3af452a4281d
      startedAt: "2026-12-29T12:18:49Z"
      step: Restoring
    revision: v1-976a28b9eea05772-44136fa3
    uid: 5d5e5221-b6bf-4e65-be83-3af452a4281d
  observedGeneration: 1
  synced: 0/1
---
apiVersion: v1
data:
  journal.json.gz:
    replacement/5d5e5221-b6bf-4e65-be83-3af452a4281d:
      declared:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-restoring/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          name: app
          namespace: upgrade-restoring
      manager: forcesync
      new:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-restoring/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          name: app
          namespace: upgrade-restoring
      old:
        apiVersion: v1
        data: {key: one}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-restoring/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
          creationTimestamp: "2026-12-29T12:18:48Z"
          finalizers: [example.invalid/hold]
          managedFields:
          - apiVersion: v1
            fieldsType: FieldsV1
            fieldsV1: {'f:data': {'f:key': {}}, 'f:immutable': {}, 'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}}
            manager: forcesync
            operation: Apply
            time: "2026-12-29T12:18:48Z"
          - apiVersion: v1
            fieldsType: FieldsV1
            fieldsV1: {'f:metadata': {'f:finalizers': {'v:"example.invalid/hold"': {}}}}
            manager: holder
            operation: Apply
            time: "2026-12-29T12:18:49Z"
          name: app
          namespace: upgrade-restoring
          resourceVersion: "439"
          uid: 5d5e5221-b6bf-4e65-be83-3af452a4281d
      revision: v1-11f17f41c001d285-44136fa3
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/based-on: "488"
    forcesync.dev/bytes: "512"
    forcesync.dev/chunks: "1"
    forcesync.dev/format: "1"
    forcesync.dev/name: app
  labels:
    forcesync.dev/journal: j2hww2xf8g
    forcesync.dev/journal-namespace: upgrade-restoring
    forcesync.dev/journal-of: 4848a8b1-8e28-4716-a284-6d5ce28e39d3
  name: journal-4848a8b1-8e28-4716-a284-6d5ce28e39d3-j2hww2xf8g-0
  namespace: forcesync-system
  uid: e39791a9-e8b5-4c04-81a3-c8be4abb389b
type: forcesync.dev/journal
