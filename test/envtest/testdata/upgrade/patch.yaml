apiVersion: v1
data: {extra: added, mode: fast, size: small}
kind: ConfigMap
metadata:
  managedFields:
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:data': {'f:size': {}}}
    manager: platform
    operation: Apply
    time: "2026-12-29T12:18:47Z"
  - apiVersion: v1
    fieldsType: FieldsV1
    fieldsV1: {'f:data': {'f:extra': {}, 'f:mode': {}}}
    manager: forcesync/upgrade-patch/app/tune
    operation: Apply
    time: "2026-12-29T12:18:49Z"
  name: settings
  namespace: upgrade-patch
  uid: 48d28818-c21d-41e7-94a5-dd6b5cd52b9e
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  finalizers: [forcesync.dev/finalizer]
  name: app
  namespace: upgrade-patch
  uid: 7ecfb3cd-13a8-4062-b898-a7c6d853a3b9
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Automatic, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  patches:
  - force: {policy: Never}
    manifest: {apiVersion: v1, data: {extra: added, mode: fast}, kind: ConfigMap, metadata: {name: settings}}
    name: tune
    onDelete: Restore
  prune: false
  readiness: Applied
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T12:18:49Z"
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
  - action: Update
    apiVersion: v1
    fingerprint: 202b85f4c163-e3b0c442
    kind: ConfigMap
    name: settings
    namespace: upgrade-patch
    patch: {journal: j7665sscw6, name: tune, onDelete: Restore}
    revision: v1-857afdedb7ad24a0-44136fa3
    uid: 48d28818-c21d-41e7-94a5-dd6b5cd52b9e
  observedGeneration: 1
  synced: 1/1
---
apiVersion: v1
data:
  journal.json.gz:
    patch/tune:
      fields: {.data.extra: {addedAt: 2}, .data.mode: {owners: [{manager: platform, operation: Apply}], value: slow}}
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/based-on: "419"
    forcesync.dev/bytes: "135"
    forcesync.dev/chunks: "1"
    forcesync.dev/format: "1"
    forcesync.dev/name: app
  labels:
    forcesync.dev/journal: j7665sscw6
    forcesync.dev/journal-namespace: upgrade-patch
    forcesync.dev/journal-of: 7ecfb3cd-13a8-4062-b898-a7c6d853a3b9
  name: journal-7ecfb3cd-13a8-4062-b898-a7c6d853a3b9-j7665sscw6-0
  namespace: forcesync-system
  uid: a6bbef96-8a75-4b53-8a99-440caab497e6
type: forcesync.dev/journal
