apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata: {name: app, namespace: upgrade-job, uid: 40bd3d0a-ca65-499e-ba1c-665e3e6fbf48}
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Automatic, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  manifests:
  - apiVersion: batch/v1
    kind: Job
    metadata: {name: migrate}
    spec:
      backoffLimit: 0
      template:
        spec:
          containers: [{env: [{name: PASSWORD, value: hunter2-marker}], image: 'example.invalid/app:1', name: app}]
          restartPolicy: Never
      ttlSecondsAfterFinished: 0
  prune: false
  readiness: Healthy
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
  - lastTransitionTime: "2026-12-29T12:18:48Z"
    message: Every object matches its manifest.
    observedGeneration: 1
    reason: Synced
    status: "True"
    type: Synced
  objects:
  - action: Create
    apiVersion: batch/v1
    fingerprint: 1dd6b0959d1d-09a09ade
    kind: Job
    name: migrate
    namespace: upgrade-job
    result: Complete
    revision: v1-49eb95411df1ffcc-44136fa3
    uid: fe667624-5a20-41b9-a32c-126220b62d9b
  observedGeneration: 1
  synced: 1/1
