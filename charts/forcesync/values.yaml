# The chart of a release names that release's image. In a checkout, build one with "make docker-build",
# push it, and name it here.
image:
  repository: localhost/forcesync
  # Empty: the chart's appVersion. It is a string, so use --set-string for a tag of digits.
  tag: ""
  # If set, it is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each tenant gets a ServiceAccount for its ForceSyncs to act as. The namespace must exist, and must
# not be the release's. With the role admin or edit, it may also delete ControllerRevisions. Optional keys:
#   serviceAccountName: forcesync   must match the ForceSyncs' spec.serviceAccountName; entries may share one
#   clusterWide: false      bind clusterRole in the whole cluster, not only in the namespace
#   clusterReader: false    let the checks before a delete read cluster-scoped kinds
tenants:
- namespace: default
  clusterRole: admin

# Empty: every namespace. Otherwise only these, with Roles instead of a ClusterRole.
watchNamespaces: []

crd:
  # Turn this off if another release, or an administrator, installs the CRD.
  install: true

aggregatedRoles:
  # Let the built-in edit and admin roles write ForceSyncs.
  edit: false
  # Let the built-in view role read ForceSyncs, inline Secrets included.
  view: false

# One replica works at a time. The others stand by: leader election is always on.
replicas: 1
# How many ForceSyncs are reconciled at once.
concurrent: 16
# The API server's --service-node-port-range.
nodePortRange: 30000-32767
# debug, info or error.
logLevel: info
# For the operator's container.
extraArgs: []
extraEnv: []

metrics:
  # null: on, except with watchNamespaces, because checking a token takes a ClusterRole.
  enabled: null
  # HTTPS, for callers that may get /metrics. false: plain HTTP, for anyone who can reach the Pod.
  secure: true
  port: 8443
  # A Secret with tls.crt, tls.key and ca.crt for <name>-metrics.<namespace>.svc. Empty: self-signed,
  # and the ServiceMonitor does not verify it.
  certificateSecret: ""
  # ServiceAccounts that may read the metrics, as {namespace, name}.
  readers: []
  # These two need the Prometheus Operator's CRDs.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# The operator is told the memory limit, and large ForceSyncs take turns to stay within it.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 1Gi

podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Empty: replicas prefer different nodes.
affinity: {}
topologySpreadConstraints: []
