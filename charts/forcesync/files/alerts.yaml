groups:
- name: forcesync
  rules:
  - alert: ForceSyncDeletionBlocked
    expr: max by (namespace, name) (forcesync_ready{reason="DeletionBlocked"}) == 0
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: A delete by ForceSync {{ $labels.namespace }}/{{ $labels.name }} is not finishing
      description: >-
        The replacement cannot be created until the old object is gone. This names the finalizers that hold it:
        kubectl get forcesync -n {{ $labels.namespace }} {{ $labels.name }} -o wide
  - alert: ForceSyncRestored
    expr: max by (namespace, name) (forcesync_ready{reason="Restored"}) == 0
    labels:
      severity: warning
    annotations:
      summary: ForceSync {{ $labels.namespace }}/{{ $labels.name }} put an old definition back
      description: >-
        An object was deleted and its replacement was refused. The old definition is back, without its data or
        dependents. This gives the cause: kubectl get forcesync -n {{ $labels.namespace }} {{ $labels.name }} -o wide
  - alert: ForceSyncAwaitingApproval
    expr: max by (namespace, name) (forcesync_ready{reason="AwaitingApproval"}) == 0
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: ForceSync {{ $labels.namespace }}/{{ $labels.name }} waits for an approval
      description: >-
        A change is held because it would lose something, and its wave waits with it. This shows what, and asks:
        kubectl forcesync approve -n {{ $labels.namespace }} {{ $labels.name }}
  - alert: ForceSyncNotReady
    expr: >-
      max by (namespace, name)
      (forcesync_ready{reason!~"Suspended|DryRun|Paused|AwaitingApproval|OutsideWindow|DeletionBlocked|Restored"}) == 0
    for: 30m
    labels:
      severity: warning
    annotations:
      summary: ForceSync {{ $labels.namespace }}/{{ $labels.name }} has not been ready for 30 minutes
      description: >-
        This gives the cause and the remedy: kubectl get forcesync -n {{ $labels.namespace }} {{ $labels.name }} -o wide
