{{- $name := include "forcesync.name" . }}
{{- $accounts := list }}
{{- $clusterReaders := list }}
{{- /* The accounts that get to delete ControllerRevisions, by namespace. "" is the whole cluster. */}}
{{- $revisionDeleters := dict }}
{{- range .Values.tenants }}
  {{- $account := dict "namespace" .namespace "name" (.serviceAccountName | default "forcesync") }}
  {{- $accounts = append $accounts $account }}
  {{- if .clusterReader }}{{ $clusterReaders = append $clusterReaders $account }}{{ end }}
  {{- $scope := ternary .namespace "" (not .clusterWide) }}
  {{- if has .clusterRole (list "admin" "edit") }}
    {{- $_ := set $revisionDeleters $scope (append (get $revisionDeleters $scope | default list) $account) }}
  {{- end }}
  {{- /* A binding's role is immutable. With the role in its name, an upgrade can change it. */}}
  {{- include "forcesync.binding" (dict
    "root" $ "name" (list $name .namespace $account.name .clusterRole | join ":")
    "namespace" $scope "roleKind" "ClusterRole" "roleName" .clusterRole "accounts" (list $account)) }}
{{- end }}
{{- range uniq $accounts }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "forcesync.metadata" (dict "root" $ "name" .name "namespace" .namespace) }}
automountServiceAccountToken: false
{{- end }}
{{- range $scope, $deleters := $revisionDeleters }}
  {{- $role := print $name "-revisions" }}
  {{- $kind := ternary "ClusterRole" "Role" (empty $scope) }}
---
# A replaced StatefulSet or DaemonSet leaves ControllerRevisions behind, which admin and edit may only read.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "forcesync.metadata" (dict "root" $ "name" $role "namespace" $scope) }}
rules:
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [delete]
  {{- include "forcesync.binding" (dict "root" $ "name" $role "namespace" $scope "roleKind" $kind "roleName" $role "accounts" (uniq $deleters)) }}
{{- end }}
{{- with uniq $clusterReaders }}
  {{- $role := print $name "-cluster-reader" }}
  {{- include "forcesync.role" (dict "root" $ "role" "cluster-reader") }}
  {{- include "forcesync.binding" (dict "root" $ "name" $role "roleKind" "ClusterRole" "roleName" $role "accounts" .) }}
{{- end }}
