# Raise the storage request and apply again: the Pods keep running and their claims grow.
apiVersion: forcesync.dev/v1alpha1
kind: ForceSync
metadata:
  name: store
spec:
  manifests:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: store
    spec:
      serviceName: store
      replicas: 2
      selector:
        matchLabels: {app: store}
      template:
        metadata:
          labels: {app: store}
        spec:
          containers:
          - name: store
            image: registry.k8s.io/pause:3.10
            volumeMounts:
            - {name: data, mountPath: /data}
      volumeClaimTemplates:
      - metadata:
          name: data
        spec:
          accessModes: [ReadWriteOnce]
          resources:
            requests: {storage: 1Gi}
