# The account that ForceSyncs in the namespace "default" act as.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: forcesync
  namespace: default
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: forcesync-tenant
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
subjects:
- {kind: ServiceAccount, name: forcesync, namespace: default}
---
# A replaced StatefulSet or DaemonSet leaves ControllerRevisions behind, which admin may only read.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: forcesync-revisions
  namespace: default
rules:
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: forcesync-revisions
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: forcesync-revisions}
subjects:
- {kind: ServiceAccount, name: forcesync, namespace: default}
