apiVersion: v1
data: {key: one}
immutable: true
kind: ConfigMap
metadata:
  annotations: {forcesync.dev/owner: upgrade-waiting/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
  deletionGracePeriodSeconds: 0
  deletionTimestamp: "2026-12-29T12:18:50Z"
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
  namespace: upgrade-waiting
  uid: c0765d68-0247-4e77-a1e4-92446a3a8c12
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  finalizers: [forcesync.dev/finalizer]
  name: app
  namespace: upgrade-waiting
  uid: 4f81047a-5022-4476-a248-fbdb73c46709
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
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-waiting/app: waiting for UID c0765d68-0247-4e77-a1e4-92446a3a8c12 to go: it is held by the finalizers example.invalid/hold.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: Unknown
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-waiting/app: waiting for UID c0765d68-0247-4e77-a1e4-92446a3a8c12 to go: it is held by the finalizers example.invalid/hold.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: Unknown
    type: Synced
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-waiting/app: waiting for UID c0765d68-0247-4e77-a1e4-92446a3a8c12 to go: it is held by the finalizers example.invalid/hold.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: "True"
    type: Reconciling
  objects:
  - action: Recreate
    apiVersion: v1
    fingerprint: 06a499e99db6-1be57718
    kind: ConfigMap
    message: 'ConfigMap upgrade-waiting/app: waiting for UID c0765d68-0247-4e77-a1e4-92446a3a8c12 to go: it is held by the finalizers example.invalid/hold.'
    name: app
    namespace: upgrade-waiting
    reason: WaitingForDeletion
    replacement:
      fields: [data]
      journal: zcnmbcrq2c
      oldUID: c0765d68-0247-4e77-a1e4-92446a3a8c12
      startedAt: "2026-12-29T12:18:50Z"
      step: WaitingForDeletion
    revision: v1-976a28b9eea05772-44136fa3
    uid: c0765d68-0247-4e77-a1e4-92446a3a8c12
  observedGeneration: 1
  synced: 0/1
---
apiVersion: v1
data:
  journal.json.gz:
    replacement/c0765d68-0247-4e77-a1e4-92446a3a8c12:
      declared:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-waiting/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          name: app
          namespace: upgrade-waiting
      manager: forcesync
      new:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-waiting/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          name: app
          namespace: upgrade-waiting
      old:
        apiVersion: v1
        data: {key: one}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-waiting/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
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
          namespace: upgrade-waiting
          resourceVersion: "445"
          uid: c0765d68-0247-4e77-a1e4-92446a3a8c12
      revision: v1-11f17f41c001d285-44136fa3
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/based-on: "500"
    forcesync.dev/bytes: "509"
    forcesync.dev/chunks: "1"
    forcesync.dev/format: "1"
    forcesync.dev/name: app
  labels:
    forcesync.dev/journal: zcnmbcrq2c
    forcesync.dev/journal-namespace: upgrade-waiting
    forcesync.dev/journal-of: 4f81047a-5022-4476-a248-fbdb73c46709
  name: journal-4f81047a-5022-4476-a248-fbdb73c46709-zcnmbcrq2c-0
  namespace: forcesync-system
  uid: 056c170c-82af-4c65-b9aa-77f26e31f743
type: forcesync.dev/journal
