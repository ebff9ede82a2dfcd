---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: forcesyncs.forcesync.dev
spec:
  group: forcesync.dev
  names:
    kind: ForceSync
    listKind: ForceSyncList
    plural: forcesyncs
    shortNames:
    - fsync
    singular: forcesync
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.synced
      name: Synced
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ForceSync keeps a set of objects as their manifests say. Where a change cannot be made in place,
          it rehearses the replacement, deletes the object, waits for that UID to go and creates it again.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            default: {}
            description: The objects to keep in sync, and when they may be deleted.
            properties:
              conflicts:
                default: Take
                description: |-
                  What to do when another field manager has set a field to a different value: Take the field,
                  or Fail with FieldConflict. A conflict is never a reason to delete.
                enum:
                - Take
                - Fail
                type: string
              deletionPolicy:
                default: Retain
                description: |-
                  What becomes of the objects when the ForceSync is deleted: Retain or Delete. Protected
                  objects stay unless approved.
                enum:
                - Retain
                - Delete
                type: string
              dryRun:
                default: false
                description: |-
                  Write the plan to status.objects and change nothing. Each entry then has the action, the fields that force a
                  recreate in replacement.fields, and in its message what else a delete would take. A replacement under way is
                  finished. Deleting a dry run deletes nothing.
                type: boolean
              fieldManager:
                default: forcesync
                description: The field manager under which manifests are applied.
                maxLength: 128
                minLength: 1
                pattern: ^[ -~]+$
                type: string
                x-kubernetes-validations:
                - message: names that start with forcesync/ are kept for patches;
                    choose another fieldManager
                  rule: '!self.startsWith(''forcesync/'')'
              force:
                default: {}
                description: When and how an object may be deleted in order to create
                  it again.
                properties:
                  approval:
                    default: Automatic
                    description: |-
                      Manual holds every recreate and prune until its approvalID from status.objects is in the annotation
                      forcesync.dev/approve. Protected objects, such as claims, are held under Automatic too.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  blockedAfterSeconds:
                    default: 300
                    description: How long a delete may take before DeletionBlocked
                      is reported. The wait goes on.
                    format: int32
                    maximum: 604800
                    minimum: 1
                    type: integer
                  gracePeriodSeconds:
                    description: |-
                      The grace period of the delete. Unset means the object's own. It applies to the deleted object alone: the Pods
                      of a Job or a Deployment keep theirs. With 0, a Pod's containers may keep running after its replacement has
                      started.
                    format: int64
                    maximum: 604800
                    minimum: 0
                    type: integer
                  maxInFlight:
                    description: The most replacements under way at once. Unset means
                      no limit.
                    format: int32
                    maximum: 2000
                    minimum: 1
                    type: integer
                  policy:
                    default: IfImmutable
                    description: |-
                      When to recreate. Never: report ForceNotAllowed instead. IfImmutable: only for a change that cannot be made in
                      place. OnChange: once for each new revision of a manifest, even a new label. It adopts an object that already
                      matches.
                    enum:
                    - Never
                    - IfImmutable
                    - OnChange
                    type: string
                  propagation:
                    default: Auto
                    description: |-
                      What a recreate's delete does to dependents. A prune goes by the manifest's annotation alone.
                      Foreground deletes them first, and the new object waits for that. Background
                      deletes them afterwards, so old and new Pods can overlap. Orphan leaves them, and the new object adopts those
                      that it selects. Auto chooses by kind: a Job's Pods are gone before the next run starts, and the Pods of a
                      workload keep running where that is safe.
                    enum:
                    - Auto
                    - Background
                    - Foreground
                    - Orphan
                    type: string
                  volumeClaims:
                    default: Expand
                    description: |-
                      What becomes of existing claims when a StatefulSet's claim template grows: they Expand to the new size, or Keep
                      theirs. It also holds for the StatefulSets of a custom resource in the manifests. Switching to Expand later
                      grows the claims without another recreate.
                    enum:
                    - Keep
                    - Expand
                    type: string
                  windows:
                    description: |-
                      When a replacement may start. Empty means at any time. Changes in place, and replacements
                      under way, do not wait for a window.
                    items:
                      description: Window is a recurring time in which replacements
                        may start.
                      properties:
                        durationSeconds:
                          default: 3600
                          description: How long the window stays open.
                          format: int32
                          maximum: 2678400
                          minimum: 1
                          type: integer
                        schedule:
                          description: |-
                            When the window opens, in cron's five fields, such as "0 2 * * *", or as @hourly, @daily, @weekly, @monthly or
                            @yearly. If a clock change skips that time, it opens when the clocks have moved.
                          maxLength: 128
                          type: string
                          x-kubernetes-validations:
                          - message: write five cron fields, such as '0 2 * * *';
                              the time zone goes in timeZone
                            rule: self.matches('^ *(@(hourly|daily|weekly|monthly|yearly)|([-0-9A-Za-z*?,/]+
                              +){4}[-0-9A-Za-z*?,/]+) *$')
                        timeZone:
                          default: UTC
                          description: The IANA time zone of the schedule, such as
                            Europe/Berlin.
                          maxLength: 64
                          minLength: 1
                          type: string
                      required:
                      - schedule
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              healthChecks:
                description: CEL expressions that judge the health of a kind, in place
                  of the built-in rules.
                items:
                  description: |-
                    HealthCheck judges the objects of one kind. Its expressions are CEL, with the live object's
                    top-level fields as variables. The first of inProgress, failed and current that is true decides.
                    If none is, the object is waited for.
                  properties:
                    apiVersion:
                      description: The API version of the objects. Only its group
                        is compared.
                      maxLength: 317
                      minLength: 1
                      type: string
                    current:
                      description: True if the object is healthy.
                      maxLength: 2048
                      minLength: 1
                      type: string
                    failed:
                      description: True if the object has failed.
                      maxLength: 2048
                      type: string
                    inProgress:
                      description: True if the object has to be waited for.
                      maxLength: 2048
                      type: string
                    kind:
                      description: The kind of the objects.
                      maxLength: 63
                      minLength: 1
                      type: string
                  required:
                  - apiVersion
                  - current
                  - kind
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              healthTimeoutSeconds:
                description: |-
                  How long an object may wait for health, or for its new Pods to take over, before it is Failed and the ForceSync
                  is Stalled. Nothing is rolled back, and the wait still ends if the object recovers. A new revision starts the
                  time anew. Unset means no limit.
                format: int32
                minimum: 1
                type: integer
              ignoreFields:
                description: |-
                  Fields that are left to others. A manifest's value for one is used only for the first
                  create; the live value survives every later sync and recreate.
                items:
                  description: IgnoreRule names fields that are left to others.
                  properties:
                    group:
                      description: The API group of the objects. Unset matches every
                        group.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind of the objects. Unset matches every kind.
                      maxLength: 63
                      type: string
                    name:
                      description: The name of the object. Unset matches every name.
                      maxLength: 253
                      type: string
                    paths:
                      description: |-
                        JSON pointers, such as /spec/replicas. Write ~1 for a slash inside a key, and * for every item of a list. A
                        Secret's stringData is read as data, so write /data/password.
                      items:
                        maxLength: 512
                        type: string
                        x-kubernetes-validations:
                        - message: write a JSON pointer, such as /spec/replicas
                          rule: self.startsWith('/')
                        - message: an object's identity cannot be ignored; name the
                            fields below it
                          rule: '!(self in [''/'', ''/apiVersion'', ''/kind'', ''/metadata'',
                            ''/metadata/name'', ''/metadata/namespace''])'
                      maxItems: 64
                      minItems: 1
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - paths
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              intervalSeconds:
                default: 600
                description: How often every object is read again. Watches catch drift
                  sooner where the account may watch.
                format: int32
                maximum: 604800
                minimum: 1
                type: integer
              manifests:
                description: |-
                  Whole objects of any kind. A namespaced object without a namespace goes into the ForceSync's. Status and
                  server-set metadata are dropped. Whoever can read the ForceSync can read these, so keep Secrets in a Secret
                  under manifestsFrom.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                maxItems: 2000
                type: array
                x-kubernetes-list-type: atomic
              manifestsFrom:
                description: |-
                  ConfigMaps and Secrets in this namespace that hold more manifests, as YAML or JSON text. They are read and
                  watched as the ServiceAccount. A source that is missing, unreadable or without objects stops the sync, and
                  nothing is pruned. If one key among several is empty, the others are synced, and only the prune waits.
                items:
                  description: Source is a ConfigMap or Secret that holds manifests.
                  properties:
                    digest:
                      description: |-
                        If set, the sync waits until the content has this SHA-256, in hex with or without "sha256:". It covers the
                        stored bytes of the key, or of all keys joined in sorted order. Editing a source does not change the ForceSync's
                        generation, so without a new digest a wait for Ready can pass on the status of the older content.
                      maxLength: 71
                      pattern: ^(sha256:)?[0-9a-f]{64}$
                      type: string
                    key:
                      description: The key to read. Unset means every key, in sorted
                        order. A key that ends in .gz is gzip.
                      maxLength: 253
                      pattern: ^[-._a-zA-Z0-9]+$
                      type: string
                    kind:
                      description: ConfigMap or Secret.
                      enum:
                      - ConfigMap
                      - Secret
                      type: string
                    name:
                      description: The source's name, in the ForceSync's namespace.
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              overrides:
                description: |-
                  forcesync.dev annotations for manifests that cannot be edited, such as a chart's. An override wins over the
                  manifest's own annotation, and over earlier overrides. Adding one is not a new revision. Overrides do not reach
                  patches, and do not undo helm.sh/resource-policy: keep. An unknown annotation or value is InvalidSpec, even if
                  the override selects nothing.
                items:
                  description: Override sets forcesync.dev annotations on the manifests
                    that it selects.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: 'The annotations, as on a manifest, such as forcesync.dev/wave:
                        "1".'
                      maxProperties: 16
                      minProperties: 1
                      type: object
                      x-kubernetes-validations:
                      - message: a value may have at most 512 characters
                        rule: self.all(key, size(self[key]) <= 512)
                    group:
                      description: The API group of the objects. Unset matches every
                        group.
                      maxLength: 253
                      type: string
                    kind:
                      description: The kind of the objects. Unset matches every kind.
                      maxLength: 63
                      type: string
                    name:
                      description: The name of the object. Unset matches every name.
                      maxLength: 253
                      type: string
                  required:
                  - annotations
                  type: object
                maxItems: 128
                type: array
                x-kubernetes-list-type: atomic
              patches:
                description: |-
                  Parts of objects that somebody else owns. A patch never creates its target, and ending it
                  never deletes the target.
                items:
                  description: Patch is a part of an object that somebody else owns.
                  properties:
                    force:
                      default: {}
                      description: Whether the target may be recreated when the patch
                        changes an immutable field.
                      properties:
                        approval:
                          description: Overrides spec.force.approval. Automatic also
                            waives the approval for a protected target.
                          enum:
                          - Automatic
                          - Manual
                          type: string
                        policy:
                          default: Never
                          description: |-
                            Never, or IfImmutable to recreate the target from its live state plus the patch. OnChange is refused. Every other
                            manager keeps its fields, including what it writes while the old object is terminating.
                          enum:
                          - Never
                          - IfImmutable
                          - OnChange
                          type: string
                          x-kubernetes-validations:
                          - message: 'a patch recreates its target only when it must:
                              write IfImmutable or Never'
                            rule: self != 'OnChange'
                      type: object
                      x-kubernetes-validations:
                      - message: 'approval has no effect under policy Never: write
                          policy: IfImmutable, or remove approval'
                        rule: '!has(self.approval) || self.policy == ''IfImmutable'''
                    manifest:
                      description: |-
                        The target's apiVersion, kind and name, and the fields to set, as for a server-side apply. It may have the
                        annotations forcesync.dev/wave, approval and propagation. Within a wave, a patch comes after the manifests of
                        its target's kind.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    name:
                      description: The patch's name. Its field manager is forcesync/<namespace>/<ForceSync>/<name>.
                      maxLength: 63
                      pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                      type: string
                    onDelete:
                      default: Retain
                      description: |-
                        What happens when the patch ends. Retain: the values stay. Unpatch: the fields are removed,
                        except those that the object cannot do without. Restore: the earlier values come back.
                        Transfer: the values stay and transferTo owns them.
                      enum:
                      - Retain
                      - Unpatch
                      - Restore
                      - Transfer
                      type: string
                    transferTo:
                      description: The field manager that gets the fields which stay,
                        under Transfer or Unpatch.
                      maxLength: 128
                      minLength: 1
                      pattern: ^[ -~]+$
                      type: string
                      x-kubernetes-validations:
                      - message: 'a patch cannot inherit fields: write the manager
                          of the object''s owner, such as helm'
                        rule: '!self.startsWith(''forcesync/'')'
                  required:
                  - manifest
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: 'onDelete: Transfer needs transferTo: write the field
                      manager that is to own the fields, such as helm'
                    rule: self.onDelete != 'Transfer' || has(self.transferTo)
                  - message: 'transferTo has no effect under Retain or Restore: write
                      onDelete: Transfer or Unpatch, or remove transferTo'
                    rule: '!has(self.transferTo) || self.onDelete in [''Transfer'',
                      ''Unpatch'']'
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              prune:
                default: false
                description: |-
                  Delete objects that have left the manifests, once everything else is synced and healthy. Protected objects need
                  an approval.
                type: boolean
              readiness:
                default: Healthy
                description: |-
                  What Ready and the next wave wait for: Healthy objects (a Job is healthy when complete), or
                  merely Applied ones.
                enum:
                - Healthy
                - Applied
                type: string
              serviceAccountName:
                default: forcesync
                description: |-
                  The ServiceAccount in this namespace that is impersonated for every request about a target
                  or a source. Its rights are the limit of what this ForceSync can do.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              strategy:
                default: Apply
                description: |-
                  How an object is changed in place. It never causes a delete. Apply is a server-side apply, and removes other
                  managers' fields only if they are in the way. Replace removes all of those, on a change and as drift. It keeps
                  the UID, finalizers, owner references, what controllers and the control plane have noted, allocated values such
                  as a cluster IP, ignored fields, injected values such as a caBundle, and replicas if the manifest has none.
                enum:
                - Apply
                - Replace
                type: string
              suspend:
                default: false
                description: |-
                  Stop syncing: nothing is changed, repaired or pruned. A replacement under way is finished. Deleting a suspended
                  ForceSync still follows its deletionPolicy.
                type: boolean
            type: object
          status:
            default:
              observedGeneration: -1
            description: What the operator has done and what it is waiting for.
            properties:
              conditions:
                description: Synced and Ready, and while they apply, Reconciling or
                  Stalled.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              history:
                description: The last 10 replacements and approved steps, oldest first.
                items:
                  description: HistoryEntry is a finished replacement, or another
                    step that took an approval.
                  properties:
                    apiVersion:
                      description: The object's API group and version.
                      type: string
                    approval:
                      description: The approval that the step took, if any.
                      properties:
                        generation:
                          description: The ForceSync's generation at the time.
                          format: int64
                          type: integer
                        id:
                          description: The approval's ID.
                          type: string
                        manager:
                          description: |-
                            The field manager that last wrote the annotation forcesync.dev/approve. A client chooses that name itself, so
                            for the user, see the cluster's audit log.
                          type: string
                        sourceRevision:
                          description: The ForceSync's source revision at the time,
                            if it had sources.
                          type: string
                      required:
                      - id
                      type: object
                    fields:
                      description: The fields that needed the replacement.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    finishedAt:
                      description: When it ended.
                      format: date-time
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if its kind has one.
                      type: string
                    newUID:
                      description: The UID that took its place, if any.
                      type: string
                    oldUID:
                      description: The UID that was deleted or changed.
                      type: string
                    outcome:
                      description: |-
                        Replaced, Restored, Contested (something else took the name) or Abandoned (nothing was put
                        back: the Job or Pod had finished, or the namespace is terminating). Other approved steps are
                        Deleted, Updated or Accepted (a Job's unknown result).
                      type: string
                    startedAt:
                      description: When the replacement began.
                      format: date-time
                      type: string
                  required:
                  - apiVersion
                  - finishedAt
                  - kind
                  - name
                  - oldUID
                  - outcome
                  - startedAt
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              lastHandledRequestedAt:
                description: The last value of the annotation forcesync.dev/requested-at
                  that was acted on.
                type: string
              objects:
                description: One entry for each manifest and patch, and for each object
                  that waits to be pruned.
                items:
                  description: ObjectStatus is the state of one target.
                  properties:
                    action:
                      description: |-
                        Create, Update, Recreate, Delete, None or Refuse: the last thing done or, in a dry run and while a change is
                        held, the plan.
                      type: string
                    admitted:
                      description: |-
                        Short hashes of the manifest's values at up to 16 fields that admission rewrote. They tell an edit of such a
                        field from a new answer of a webhook. Never set for a Secret, or what was read from one, and dropped if the
                        status would grow too large.
                      type: string
                    apiVersion:
                      description: The object's API group and version.
                      type: string
                    approvalID:
                      description: |-
                        Add this to the ForceSync's annotation forcesync.dev/approve to go ahead. It stands for one UID and, except for
                        a prune, one revision.
                      type: string
                    attempt:
                      description: |-
                        A replacement that ended in a restore. It is not tried again until the manifest changes or
                        forcesync.dev/requested-at asks for it.
                      properties:
                        cause:
                          description: What the API server answered.
                          type: string
                        revision:
                          description: The revision that was refused.
                          type: string
                      required:
                      - revision
                      type: object
                    fingerprint:
                      description: A hash of the managed fields as the API server
                        returned them. It reveals drift.
                      type: string
                    kind:
                      description: The object's kind.
                      type: string
                    launch:
                      description: |-
                        The create of a Job with a TTL whose outcome is not recorded yet. After a crash, it tells that a
                        missing Job may have run and been removed.
                      properties:
                        at:
                          description: When the create was about to be sent.
                          format: date-time
                          type: string
                        revision:
                          description: The revision of the Job.
                          type: string
                      required:
                      - at
                      - revision
                      type: object
                    leftovers:
                      description: |-
                        Dependents of a replaced object that the new one has not adopted. They are deleted once it
                        can do without them.
                      items:
                        description: Leftover is a dependent of a replaced object,
                          in the same namespace.
                        properties:
                          kind:
                            description: ReplicaSet, Pod or ControllerRevision.
                            type: string
                          name:
                            description: The dependent's name.
                            type: string
                          uid:
                            description: The dependent's UID.
                            type: string
                          unbudgeted:
                            description: No disruption budget could let this Pod of
                              a StatefulSet be evicted, and its delete was approved.
                            type: boolean
                          unready:
                            description: This Pod of a StatefulSet was not ready when
                              the recreate was approved, so the others do not wait
                              for it.
                            type: boolean
                        required:
                        - kind
                        - name
                        - uid
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    message:
                      description: |-
                        The cause and the remedy. Without a reason, it is only a note. In a very large set, only the first objects have
                        one.
                      type: string
                    name:
                      description: The object's name.
                      type: string
                    namespace:
                      description: The object's namespace, if its kind has one.
                      type: string
                    patch:
                      description: Present if this entry is a patch.
                      properties:
                        contestedBy:
                          description: The field manager to which the patch has given
                            way, until it is edited or retried.
                          type: string
                        journal:
                          description: The journal that holds the earlier values and
                            owners.
                          type: string
                        name:
                          description: The patch's name.
                          type: string
                        onDelete:
                          description: How the patch will end.
                          enum:
                          - Retain
                          - Unpatch
                          - Restore
                          - Transfer
                          type: string
                        reverts:
                          description: The last times that the patch took a value
                            back from another field manager.
                          items:
                            description: Revert is a change of a patched value by
                              somebody else.
                            properties:
                              at:
                                description: When the patch undid it.
                                format: date-time
                                type: string
                              manager:
                                description: The field manager that made it.
                                type: string
                            required:
                            - at
                            - manager
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        transferTo:
                          description: The field manager that gets the fields which
                            stay.
                          type: string
                      required:
                      - name
                      type: object
                    reason:
                      description: Why the object needs attention. Empty when it is
                        synced and healthy.
                      type: string
                    recreateOn:
                      description: |-
                        A hash of the values that the annotation forcesync.dev/recreate-on named when the manifest was
                        last synced. It tells whether they have changed once a Job is gone.
                      type: string
                    removal:
                      description: What the manifest's annotations said, kept for
                        when the manifest is gone.
                      properties:
                        approved:
                          description: 'The manifest said forcesync.dev/approval:
                            Automatic.'
                          type: boolean
                        keep:
                          description: 'The manifest said forcesync.dev/prune: "false".'
                          type: boolean
                        manual:
                          description: 'The manifest said forcesync.dev/approval:
                            Manual.'
                          type: boolean
                        propagation:
                          description: The manifest's forcesync.dev/propagation.
                          enum:
                          - Auto
                          - Background
                          - Foreground
                          - Orphan
                          type: string
                        wave:
                          description: The object's wave. Higher waves are removed
                            first.
                          format: int32
                          type: integer
                      type: object
                    replacement:
                      description: The replacement that is planned or under way.
                      properties:
                        approval:
                          description: The approval that let it start, if it took
                            one.
                          properties:
                            generation:
                              description: The ForceSync's generation at the time.
                              format: int64
                              type: integer
                            id:
                              description: The approval's ID.
                              type: string
                            manager:
                              description: |-
                                The field manager that last wrote the annotation forcesync.dev/approve. A client chooses that name itself, so
                                for the user, see the cluster's audit log.
                              type: string
                            sourceRevision:
                              description: The ForceSync's source revision at the
                                time, if it had sources.
                              type: string
                          required:
                          - id
                          type: object
                        fields:
                          description: |-
                            The first five changed fields that cannot be changed in place, such as
                            spec.template.spec.containers[migrate].image. A list item's name or position is in brackets, and so is a key
                            with a dot. If forcesync.dev/recreate-on asks for the recreate, these are its JSON pointers. Under OnChange
                            there may be none.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        journal:
                          description: The journal that holds the old and the new
                            object.
                          type: string
                        oldUID:
                          description: The UID that is deleted.
                          type: string
                        refusedAt:
                          description: When the create was first refused. The old
                            definition is restored 2 seconds later, or 30 for a quota.
                          format: date-time
                          type: string
                        startedAt:
                          description: When the replacement began.
                          format: date-time
                          type: string
                        step:
                          description: Planned, Deleting, WaitingForDeletion, Recreating
                            or Restoring.
                          type: string
                      required:
                      - oldUID
                      - step
                      type: object
                    result:
                      description: 'How a Job''s run ended: Complete or Failed. A
                        Job with a result is not run again for this revision.'
                      type: string
                    revision:
                      description: A hash of the manifest that was last synced. It
                        is keyed for a Secret, and for what was read from one.
                      type: string
                    uid:
                      description: The UID of the object that was last synced.
                      type: string
                    waitingSince:
                      description: When the wait for health began. It is kept only
                        under spec.healthTimeoutSeconds.
                      format: date-time
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              serviceAccountName:
                description: The account that finishes the replacements under way,
                  if spec.serviceAccountName names none that exists.
                type: string
              sourceRevision:
                description: The SHA-256 of the content of all sources, as last read.
                  It is keyed if one of them is a Secret, or the set has one.
                type: string
              synced:
                description: How many objects match their manifests, out of how many,
                  such as 3/4. It is ?/4 if nothing was compared.
                type: string
              wrappedSources:
                description: |-
                  The sources that wrap made for this ForceSync, as last read. Each is deleted once it is no
                  longer listed, or with the ForceSync.
                items:
                  description: WrappedSource is a source that wrap made.
                  properties:
                    digest:
                      description: A hash of the content that was read. A source with
                        other content is not deleted.
                      type: string
                    kind:
                      description: ConfigMap or Secret.
                      type: string
                    name:
                      description: The source's name.
                      type: string
                  required:
                  - digest
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
