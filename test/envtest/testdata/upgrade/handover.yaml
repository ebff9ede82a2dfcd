apiVersion: apps/v1
kind: ReplicaSet
metadata:
  annotations:
    deployment.kubernetes.io/desired-replicas: "2"
    deployment.kubernetes.io/max-replicas: "3"
    deployment.kubernetes.io/revision: "1"
    forcesync.dev/owner: upgrade-handover/app
    forcesync.dev/revision: v1-cfd858b03bdd42ca-44136fa3
  labels: {app: old, pod-template-hash: "6555658994", tier: web}
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1: {'f:metadata': {'f:annotations': {.: {}, 'f:deployment.kubernetes.io/desired-replicas': {}, 'f:deployment.kubernetes.io/max-replicas': {}, 'f:deployment.kubernetes.io/revision': {}, 'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}, 'f:labels': {.: {}, 'f:app': {}, 'f:pod-template-hash': {}, 'f:tier': {}}}, 'f:spec': {'f:replicas': {}, 'f:selector': {}, 'f:template': {'f:metadata': {'f:labels': {.: {}, 'f:app': {}, 'f:pod-template-hash': {}, 'f:tier': {}}}, 'f:spec': {'f:containers': {'k:{"name":"web"}': {.: {}, 'f:image': {}, 'f:imagePullPolicy': {}, 'f:name': {}, 'f:resources': {}, 'f:terminationMessagePath': {}, 'f:terminationMessagePolicy': {}}}, 'f:dnsPolicy': {}, 'f:restartPolicy': {}, 'f:schedulerName': {}, 'f:securityContext': {}, 'f:terminationGracePeriodSeconds': {}}}}}
    manager: kube-controller-manager
    operation: Update
    time: "2026-12-29T12:18:48Z"
  name: web-6555658994
  namespace: upgrade-handover
  uid: dcb17c79-313b-4edb-afb6-a5144f9de358
spec:
  replicas: 2
  selector: {matchLabels: {app: old, pod-template-hash: "6555658994"}}
  template:
    metadata: {labels: {app: old, pod-template-hash: "6555658994", tier: web}}
    spec:
      containers:
      - image: example.invalid/web:1
        imagePullPolicy: IfNotPresent
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    deployment.kubernetes.io/revision: "1"
    forcesync.dev/owner: upgrade-handover/app
    forcesync.dev/revision: v1-230ec68d3ba9fe78-44136fa3
  managedFields:
  - apiVersion: apps/v1
    fieldsType: FieldsV1
    fieldsV1: {'f:metadata': {'f:annotations': {'f:forcesync.dev/owner': {}, 'f:forcesync.dev/revision': {}}}, 'f:spec': {'f:replicas': {}, 'f:selector': {}, 'f:template': {'f:metadata': {'f:labels': {'f:app': {}, 'f:tier': {}}}, 'f:spec': {'f:containers': {'k:{"name":"web"}': {.: {}, 'f:image': {}, 'f:name': {}}}}}}}
    manager: forcesync
    operation: Apply
    time: "2026-12-29T12:18:51Z"
  name: web
  namespace: upgrade-handover
  uid: 94978ae4-7270-4c4e-96e8-be055deeede3
spec:
  progressDeadlineSeconds: 600
  replicas: 2
  revisionHistoryLimit: 10
  selector: {matchLabels: {app: new}}
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}, type: RollingUpdate}
  template:
    metadata: {labels: {app: new, tier: web}}
    spec:
      containers:
      - image: example.invalid/web:1
        imagePullPolicy: IfNotPresent
        name: web
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
      dnsPolicy: ClusterFirst
      restartPolicy: Always
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
---
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  finalizers: [forcesync.dev/finalizer]
  name: app
  namespace: upgrade-handover
  uid: 5760ed56-5388-46bc-ab90-5b22c1f75ff5
spec:
  conflicts: Take
  deletionPolicy: Retain
  dryRun: false
  fieldManager: forcesync
  force: {approval: Automatic, blockedAfterSeconds: 300, policy: IfImmutable, propagation: Auto, volumeClaims: Keep}
  intervalSeconds: 600
  manifests:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      replicas: 2
      selector: {matchLabels: {app: new}}
      template:
        metadata: {labels: {app: new, tier: web}}
        spec: {containers: [{image: 'example.invalid/web:1', name: web}]}
  prune: false
  readiness: Healthy
  serviceAccountName: forcesync
  strategy: Apply
  suspend: false
status:
  conditions:
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'Deployment upgrade-handover/web: ReplicaSet web-6555658994 of the old object will go on serving until the new one is available.'
    observedGeneration: 1
    reason: HandingOver
    status: Unknown
    type: Ready
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'Deployment upgrade-handover/web: ReplicaSet web-6555658994 of the old object will go on serving until the new one is available.'
    observedGeneration: 1
    reason: HandingOver
    status: Unknown
    type: Synced
  - lastTransitionTime: "2026-12-29T12:18:50Z"
    message: 'Deployment upgrade-handover/web: ReplicaSet web-6555658994 of the old object will go on serving until the new one is available.'
    observedGeneration: 1
    reason: HandingOver
    status: "True"
    type: Reconciling
  history:
  - apiVersion: apps/v1
    fields: [spec.selector]
    finishedAt: "2026-12-29T12:18:51Z"
    kind: Deployment
    name: web
    namespace: upgrade-handover
    newUID: 94978ae4-7270-4c4e-96e8-be055deeede3
    oldUID: e1b9ffb4-59bb-49ec-bca6-144a39fe10da
    outcome: Replaced
    startedAt: "2026-12-29T12:18:50Z"
  objects:
  - action: Recreate
    apiVersion: apps/v1
    fingerprint: 7ec90e27eb97-44bb5853
    kind: Deployment
    leftovers: [{kind: ReplicaSet, name: web-6555658994, uid: dcb17c79-313b-4edb-afb6-a5144f9de358}]
    message: 'Deployment upgrade-handover/web: ReplicaSet web-6555658994 of the old object will go on serving until the new one is available.'
    name: web
    namespace: upgrade-handover
    reason: HandingOver
    revision: v1-230ec68d3ba9fe78-44136fa3
    uid: 94978ae4-7270-4c4e-96e8-be055deeede3
  observedGeneration: 1
  synced: 0/1
