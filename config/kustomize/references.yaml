# Has Kustomize rewrite, inside a ForceSync, the names that it generates or prefixes. Copy this file
# beside your kustomization.yaml, and list it under configurations.
#
# A Pod's spec can be in four places: a Pod, a workload, a CronJob and a PodTemplate.
nameReference:
- kind: ConfigMap
  version: v1
  fieldSpecs:
  - {kind: ForceSync, path: spec/manifestsFrom/name}
  - {kind: ForceSync, path: spec/manifests/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/containers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/initContainers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/volumes/configMap/name}
  - {kind: ForceSync, path: spec/manifests/spec/volumes/projected/sources/configMap/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/containers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/volumes/configMap/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/volumes/projected/sources/configMap/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/containers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/initContainers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/volumes/configMap/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/volumes/projected/sources/configMap/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/containers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/containers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/initContainers/env/valueFrom/configMapKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/initContainers/envFrom/configMapRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/volumes/configMap/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/volumes/projected/sources/configMap/name}
  - {kind: ForceSync, path: spec/manifests/rules/resourceNames}
- kind: Secret
  version: v1
  fieldSpecs:
  - {kind: ForceSync, path: spec/manifestsFrom/name}
  - {kind: ForceSync, path: spec/manifests/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/containers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/initContainers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/volumes/secret/secretName}
  - {kind: ForceSync, path: spec/manifests/spec/volumes/projected/sources/secret/name}
  - {kind: ForceSync, path: spec/manifests/spec/imagePullSecrets/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/containers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/initContainers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/volumes/secret/secretName}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/volumes/projected/sources/secret/name}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/imagePullSecrets/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/containers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/initContainers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/volumes/secret/secretName}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/volumes/projected/sources/secret/name}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/imagePullSecrets/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/containers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/containers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/initContainers/env/valueFrom/secretKeyRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/initContainers/envFrom/secretRef/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/volumes/secret/secretName}
  - {kind: ForceSync, path: spec/manifests/template/spec/volumes/projected/sources/secret/name}
  - {kind: ForceSync, path: spec/manifests/template/spec/imagePullSecrets/name}
  - {kind: ForceSync, path: spec/manifests/rules/resourceNames}
  - {kind: ForceSync, path: spec/manifests/imagePullSecrets/name}
  - {kind: ForceSync, path: spec/manifests/spec/tls/secretName}
- kind: ServiceAccount
  version: v1
  fieldSpecs:
  - {kind: ForceSync, path: spec/serviceAccountName}
  - {kind: ForceSync, path: spec/manifests/spec/serviceAccountName}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/serviceAccountName}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/serviceAccountName}
  - {kind: ForceSync, path: spec/manifests/template/spec/serviceAccountName}
- kind: PersistentVolumeClaim
  version: v1
  fieldSpecs:
  - {kind: ForceSync, path: spec/manifests/spec/volumes/persistentVolumeClaim/claimName}
  - {kind: ForceSync, path: spec/manifests/spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {kind: ForceSync, path: spec/manifests/spec/jobTemplate/spec/template/spec/volumes/persistentVolumeClaim/claimName}
  - {kind: ForceSync, path: spec/manifests/template/spec/volumes/persistentVolumeClaim/claimName}
- kind: Service
  version: v1
  fieldSpecs:
  - {kind: ForceSync, path: spec/manifests/spec/serviceName}
  - {kind: ForceSync, path: spec/manifests/spec/rules/http/paths/backend/service/name}
  - {kind: ForceSync, path: spec/manifests/spec/defaultBackend/service/name}
