# What the controller may do. Bind it to the account that runs it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: store
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [statefulsets]
  verbs: [get, list, watch, create, patch, delete]
# The journal.
- apiGroups: [""]
  resources: [secrets]
  verbs: [get, list, create, patch, delete]
# The checks before a delete, and the Pods and revisions that the new StatefulSet does not adopt.
- apiGroups: ["", apps]
  resources: [pods, controllerrevisions]
  verbs: [get, list, create, delete]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
# The claims grow with their template.
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [get, list, patch]
