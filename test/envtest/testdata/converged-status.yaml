conditions:
- observedGeneration: 2
  reason: Ready
  status: "True"
  type: Ready
- observedGeneration: 2
  reason: Synced
  status: "True"
  type: Synced
history:
- apiVersion: v1
  kind: ConfigMap
  name: app
  namespace: golden
  newUID: uid-of-ConfigMap-app
  oldUID: uid-of-old-app
  outcome: Replaced
objects:
- action: Recreate
  apiVersion: v1
  fingerprint: 1ae3d846eba1-adf75d3a
  kind: ConfigMap
  name: app
  namespace: golden
  revision: v1-11f17f41c001d285-44136fa3
  uid: uid-of-ConfigMap-app
- action: Create
  apiVersion: v1
  fingerprint: 67b9a76f29d4-73598882
  kind: Service
  name: web
  namespace: golden
  revision: v1-0178ec9b96291eef-44136fa3
  uid: uid-of-Service-web
- action: Create
  apiVersion: v1
  fingerprint: 4618295be3c0-469508c5
  kind: ConfigMap
  name: sourced
  namespace: golden
  revision: v1-52959396e649e123-44136fa3
  uid: uid-of-ConfigMap-sourced
- action: Update
  apiVersion: v1
  fingerprint: 8f457f96e0a1-e3b0c442
  kind: ConfigMap
  name: settings
  namespace: golden
  patch:
    journal: journal-id
    name: tune
    onDelete: Restore
  revision: v1-e81e6e961019deea-44136fa3
  uid: uid-of-ConfigMap-settings
- action: Create
  apiVersion: apps/v1
  fingerprint: 43b6a3c5bb19-9b23f569
  kind: Deployment
  name: web
  namespace: golden
  removal:
    keep: true
  revision: v1-15f6a5a2a6ccd215-44136fa3
  uid: uid-of-Deployment-web
- action: Create
  apiVersion: batch/v1
  fingerprint: 644edd91ddb1-9b1ff15a
  kind: Job
  name: migrate
  namespace: golden
  removal:
    wave: 1
  result: Complete
  revision: v1-59f410c8d07f894a-44136fa3
  uid: uid-of-Job-migrate
observedGeneration: 2
sourceRevision: sha256:bbf194c59e6ce3757761e91707645b344d94fcd7c2b2eced1b46babce45c77ca
synced: 6/6
