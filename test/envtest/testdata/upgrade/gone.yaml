apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  finalizers: [forcesync.dev/finalizer]
  name: app
  namespace: upgrade-gone
  uid: 78d9afa7-c4a7-403c-9d53-b38e55179fe4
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
    message: 'ConfigMap upgrade-gone/app: deleting it, because of the change to data.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: Unknown
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-gone/app: deleting it, because of the change to data.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: Unknown
    type: Synced
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'ConfigMap upgrade-gone/app: deleting it, because of the change to data.'
    observedGeneration: 1
    reason: WaitingForDeletion
    status: "True"
    type: Reconciling
  objects:
  - action: Recreate
    apiVersion: v1
    fingerprint: 06a499e99db6-e8f17c72
    kind: ConfigMap
    message: 'ConfigMap upgrade-gone/app: deleting it, because of the change to data.'
    name: app
    namespace: upgrade-gone
    reason: WaitingForDeletion
    replacement:
      fields: [data]
      journal: r6555ns5h6
      oldUID: 459b61d8-93d1-4c5a-a563-73b1840c5caf
      startedAt: "2026-12-29T12:18:49Z"
      step: Deleting
    revision: v1-976a28b9eea05772-44136fa3
    uid: 459b61d8-93d1-4c5a-a563-73b1840c5caf
  observedGeneration: 1
  synced: 0/1
---
apiVersion: v1
data:
  journal.json.gz:
    replacement/459b61d8-93d1-4c5a-a563-73b1840c5caf:
      declared:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-gone/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          name: app
          namespace: upgrade-gone
      manager: forcesync
      new:
        apiVersion: v1
        data: {key: two}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-gone/app, forcesync.dev/revision: v1-11f17f41c001d285-44136fa3}
          labels: {team: a}
          name: app
          namespace: upgrade-gone
      old:
        apiVersion: v1
        data: {key: one}
        immutable: true
        kind: ConfigMap
        metadata:
          annotations: {forcesync.dev/owner: upgrade-gone/app, forcesync.dev/revision: v1-976a28b9eea05772-44136fa3}
          creationTimestamp: "2026-12-29T12:18:48Z"
          labels: {team: a}
          managedFields:
          - apiVersion: v1
            fieldsType: FieldsV1
            fieldsV1: {'f:data': {'f:key': {}}, 'f:immutable': {}, 'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}}
            manager: forcesync
            operation: Apply
            time: "2026-12-29T12:18:48Z"
          - apiVersion: v1
            fieldsType: FieldsV1
            fieldsV1: {'f:metadata': {'f:labels': {'f:team': {}}}}
            manager: labeller
            operation: Apply
            time: "2026-12-29T12:18:49Z"
          name: app
          namespace: upgrade-gone
          resourceVersion: "436"
          uid: 459b61d8-93d1-4c5a-a563-73b1840c5caf
      revision: v1-11f17f41c001d285-44136fa3
immutable: true
kind: Secret
metadata:
  annotations:
    forcesync.dev/based-on: "490"
    forcesync.dev/bytes: "511"
    forcesync.dev/chunks: "1"
    forcesync.dev/format: "1"
    forcesync.dev/name: app
  labels:
    forcesync.dev/journal: r6555ns5h6
    forcesync.dev/journal-namespace: upgrade-gone
    forcesync.dev/journal-of: 78d9afa7-c4a7-403c-9d53-b38e55179fe4
  name: journal-78d9afa7-c4a7-403c-9d53-b38e55179fe4-r6555ns5h6-0
  namespace: forcesync-system
  uid: c6b8000a-ed8c-4cc1-91d8-7581ed9476d5
type: forcesync.dev/journal
