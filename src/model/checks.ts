/** Every check: whether `--accept` can override it, and what it means. Scripts match on these ids, so none is renamed. */
const CHECKS = {
  // Checks of the plan against the cluster.
  'access-mode': [
    'accept',
    "The new StorageClass doesn't support the PVC's access mode, or isn't known to support `ReadWriteMany`.",
  ],
  'app-answer': ['never', "A Ready replica gives no clear answer to the profile's `state`."],
  'app-health': ['accept', 'The database says that it is not healthy. If this is accepted, the run waits until it is.'],
  'app-rebuild': [
    'never',
    "A rebuild would empty a replica that has data which no peer has, or a leader that can't hand over its role.",
  ],
  'app-forgets': [
    'never',
    'A rebuild removes each replica from the membership of the database, so no rollback can return to the old PVs.',
  ],
  'app-chosen': ['never', 'A built-in profile knows the image, and is used.'],
  'app-suggested': ['never', 'The run uses no profile for a database that is Ready before it has caught up.'],
  'ready-not-enough': [
    'accept',
    'The database is Ready before it has caught up, no profile works for it, and there is no `--gate`.',
  ],
  'readiness-only': ['never', 'The application is unknown, so a replica counts as caught up once it is Ready.'],
  group: [
    'never',
    "The StatefulSets that count as one database. It is an error if `--group` doesn't match the StatefulSet itself.",
  ],
  'unready-member': [
    'accept',
    'A Ready replica would have to stop while a pod in another StatefulSet of the same database is down.',
  ],
  leader: ['never', '`--leader-selector` or `--leader-command` must name exactly one pod.'],
  'data-not-on-pvc': [
    'accept',
    "The database's data directory is on no persistent volume, so a restart would lose its data.",
  ],
  'unready-replica': [
    'never',
    'A Ready replica would have to stop while another, which this run does not restart, is down.',
  ],
  'node-not-ready': ['never', "A replica's node isn't Ready, so nobody can tell whether its pod has stopped writing."],
  'single-replica': ['never', 'The only replica will restart.'],
  'pods-stop-together': ['never', "A Deployment's pods share its PVCs, so they all stop at the same time."],
  'unsupported-for-kind': [
    'never',
    "This can't be done for a Deployment or a PVC: `--pin`, a rebuild, or holding pods that set `nodeName`.",
  ],
  'several-nodes': [
    'never',
    "A Deployment's pods run on several nodes, so they aren't moved, and the final pass reads every file.",
  ],

  'claim-unavailable': ['never', 'A pod that needs the PVC of `pvc/NAME` stays Pending until the copy has ended.'],
  rollout: ['never', 'Some pods run an older pod template.'],
  'foreign-pod': ['never', "A pod has a replica's name but another controller, so it wouldn't come back."],
  budget: ['accept', 'A PodDisruptionBudget can never allow an eviction, or two of them match one pod.'],
  'claim-not-bound': ['never', 'A PVC is not bound to a PV, so it is left as it is.'],
  'claim-terminating': ['never', 'A PVC, its PV or the StatefulSet is being deleted.'],
  'claim-shared': ['never', 'A PVC that would be replaced is also mounted by another replica, pod or workload.'],
  'claim-finalizer': [
    'accept',
    "A PVC that would be replaced has someone else's finalizer, which would block its deletion.",
  ],
  backup: ['never', 'A reminder to have a backup, whenever a volume is replaced.'],
  'class-missing': ['never', 'A new PV is needed, and there is no StorageClass to provision it.'],
  'immediate-binding': ['accept', "A rebuild's StorageClass provisions PVs without regard to where the pod can run."],
  'copy-may-be-needless': [
    'never',
    'The two StorageClasses differ only in disk type or speed, which their driver can change in place.',
  ],
  'attributes-class': [
    'never',
    "The cluster has no VolumeAttributesClass API, or the VolumeAttributesClass is for a different driver from the PV's.",
  ],
  'owners-lost': [
    'accept',
    'The new volume gives every file one owner, as an EFS access point or a share that squashes root does.',
  ],
  'mount-changes-root': [
    'never',
    "The driver sets the mode of a volume's root directory at each mount, including a mover's.",
  ],
  'staging-name': [
    'accept',
    "The StorageClass builds a Secret's name, a directory or a tag from the PVC's name, and would use the staging PVC's name.",
  ],
  'free-volumes': ['never', 'A StorageClass with no provisioner has too few free PVs that fit.'],
  'no-copy-back': [
    'never',
    'No other PV like the old one is available, so only `--discard-writes` can undo a replacement.',
  ],
  'volume-oversized': ['never', "A new PV gets the old PV's capacity, which is far more than its PVC requests."],
  quota: ['accept', 'The new or larger PVCs would exceed a ResourceQuota.'],
  'limit-range': ['never', "The size is outside a LimitRange's bounds for PVCs."],
  'named-claim': [
    'never',
    "A PVC that is mounted by name doesn't exist, or is left alone because `--volume` doesn't name it.",
  ],
  'fs-group': [
    'accept',
    "The kubelet ignores the pod's `fsGroup` on the old volume, and would apply it on the new one.",
  ],
  'fs-type': ['accept', 'The new volume has a different filesystem from the old one.'],
  'lost-found': [
    'accept',
    'An empty volume of the new StorageClass has a `lost+found` directory, and the old volumes had none.',
  ],
  'reclaim-policy': [
    'never',
    "An old PV is `Retain`, so its replacement will be too, though that isn't its StorageClass's policy.",
  ],
  'stand-in-volume': [
    'never',
    "Setting a PV to `Retain` wouldn't keep its disk: it is a virtual cluster's placeholder, or something resets it.",
  ],
  'host-path': [
    'accept',
    'A hostPath PV has no node affinity. Accepting says that every node has the same files at its path.',
  ],
  'no-persistent-volume': [
    'accept',
    'A replica that would be restarted writes to no persistent volume, so it would start with no data.',
  ],
  'mounts-left-behind': [
    'never',
    "A replica has an emptyDir, an inline hostPath or an ephemeral volume, which its next pod doesn't get.",
  ],
  'nothing-to-prepare': ['never', '`--prepare` was given, and the plan copies nothing.'],
  'windows-node': ['never', 'A replica that would restart runs on Windows, or would move to a Windows node.'],
  'update-strategy': [
    'never',
    'The update strategy is neither RollingUpdate nor OnDelete, so the controller may restart several pods at once.',
  ],
  'rebuild-peers': [
    'never',
    'A rebuild needs at least three replicas, all Ready but one whose disk is lost, or the only one to be rebuilt.',
  ],
  'ready-means-synced': [
    'accept',
    'A rebuild has no `--gate`, and no profile that can tell when a replica has its data back.',
  ],
  'starts-empty': [
    'accept',
    'A replica would lose a PVC and get another volume instead, and no `--rename` says that they are the same; or a new volume would hide files.',
  ],
  rename: ['never', "A volumeClaimTemplate can't be renamed as asked, or one of its PVCs can't."],
  'added-volume': ['accept', 'A new volume may get no PV that its pod can use, or its PVC exists already.'],
  'removed-volume': ['never', 'The PVCs of a removed volumeClaimTemplate are kept until `cleanup`.'],
  'volume-mode': ['never', "A volume can't change between `Filesystem` and `Block`."],
  selector: [
    'accept',
    'A Service or PodDisruptionBudget would no longer select the pods, once they have the labels of the new selector.',
  ],
  'service-name': [
    'accept',
    'With the new `serviceName`, a restarted pod would have no DNS name, or not the one that its peers use.',
  ],
  'operator-owned': [
    'never',
    'An operator owns the StatefulSet, so only its sizes, classes and access modes can be changed.',
  ],
  'rename-unfinished': [
    'never',
    "`abandon` would leave pods that couldn't start again, because their PVCs aren't renamed yet.",
  ],
  'left-out': [
    'never',
    "A workload or PVC that `-l`, `-A` or `evacuate` selects is left out: it doesn't have the chosen volumes, `--include` doesn't name its kind, or something else owns it.",
  ],
  shrink: ['never', 'The size is smaller than every PVC, or than some, which are then left alone.'],
  'class-cannot-expand': [
    'never',
    "The PVC's StorageClass doesn't allow expansion or was deleted, or the PVC has none.",
  ],
  'resize-in-progress': ['accept', 'An earlier expansion, to another size, has not finished.'],
  'volume-overlap': [
    'never',
    'A PV that would be written to or deleted has the same disk as another PV, or one has a directory inside that of the other.',
  ],
  'storage-shared': ['accept', "A PV that would be replaced points to the same storage as another PVC's PV."],
  'rebuild-uninspected': [
    'accept',
    'A rebuild may start a replica on a PV that exists already, and nothing checks that it is empty.',
  ],
  'disk-lost': ['never', 'A replica that would be copied or moved has a local volume on a node that is gone.'],
  'source-unreachable': ['never', 'No Ready node can mount a volume that would be copied.'],
  'mover-user': [
    'never',
    "The namespace enforces the restricted Pod Security level, and the application's user isn't known.",
  ],
  'mover-selected': ['never', 'A Service, a PodDisruptionBudget or the StatefulSet would select a mover pod.'],
  'block-shrink': ['never', 'A block volume would be copied to a smaller one.'],
  'cold-copy': ['accept', 'A volume can be copied only while its replica is down.'],
  'long-outage': ['accept', 'A replica may be down for more than a minute.'],
  'writes-untracked': [
    'never',
    "With --track-writes, a volume's writes can't be tracked, so the final pass reads every changed file whole.",
  ],
  'attributes-lost': [
    'accept',
    "A mover pod found extended attributes, ACLs, file flags or preallocated space that the copy can't keep.",
  ],
  'mover-relabels': [
    'accept',
    'A mover pod got an SELinux label of its own, and would give it to a volume in use. Accept this only if the node is permissive.',
  ],
  'volume-root-differs': [
    'accept',
    "A mover pod that isn't root found that the new volume's root has another owner or mode.",
  ],

  // Where the replicas will run.
  'no-destination': ['never', 'No node matches the destination flags.'],
  'volume-zone': ['never', "The destination has no node in a volume's zone, and `--allow-copy` is not given."],
  'local-volume': ['never', 'A replica would leave a local volume behind, and `--allow-copy` is not given.'],
  'shared-volume': ['never', 'A PVC that a replica shares with other pods keeps it from the destination.'],
  'no-node': ['never', 'The scheduler would put a replica on no node of the destination.'],
  'no-room': ['never', "The replicas don't fit in the destination together, in the order of their turns."],
  'fixed-node': ['never', "The pod template sets `nodeName`, so its pods can't be moved."],
  'version-skew': ['accept', "The destination's kubelets are outside Kubernetes' version skew policy."],
  stacking: ['accept', 'Replicas that are on different nodes would end up on the same one.'],
  'partial-spread': ['accept', "`--spread` can't make the replicas as even as the nodes or zones allow."],
  'cordon-ignored': [
    'accept',
    'The pods tolerate cordons, so they may return to the evacuated nodes at a later restart.',
  ],
  'cordon-failover': ['accept', 'A node that will be cordoned runs a primary whose operator reacts to cordons.'],
  'weak-steering': [
    'accept',
    'The scheduler can only be asked to prefer the destination, so a pod may land elsewhere.',
  ],
  'displaced-pods': [
    'accept',
    "Pods that a drain would displace don't fit on the nodes that remain, or can't leave their node.",
  ],
  'no-source': ['accept', '`--from-node-selector` matches no node.'],
  'one-zone': ['accept', 'Replicas that span several zones would end up in one.'],
  drift: ['accept', 'Nothing keeps the replicas from going back to the nodes that they leave.'],
  'stranded-claims': ['accept', "A PVC has no pod, and the destination nodes can't mount its PV."],
  'unjudged-scheduling': [
    'accept',
    "The pods use another scheduler, or devices claimed through DRA, which the plugin can't check.",
  ],
  'anti-affinity': ['accept', 'Suggests the rule that keeps replicas apart after `--spread`.'],
  'evacuated-nodes': ['never', 'Which nodes `evacuate` will cordon.'],
  'cordon-lifted': ['never', 'A node that an interrupted run had left cordoned was uncordoned.'],
  'node-holds-volumes': ['never', 'An evacuated node still has local PVs.'],
  'node-holds-pods': [
    'never',
    'An evacuated node still runs pods that were not moved, or that a drain would leave Pending.',
  ],
  'node-drainable': ['never', 'An evacuated node is ready for `kubectl drain`.'],

  // VolumeSnapshots.
  'snapshot-api': ['never', 'The cluster has no VolumeSnapshot API.'],
  'snapshot-class': ['never', "The PV's driver has no VolumeSnapshotClass, or has several and no single default."],
  'snapshot-driver': ['never', "The driver can't restore the snapshot where it must go."],
  'snapshot-shrink': ['never', 'A snapshot would be restored to a smaller volume.'],
  'snapshot-unflushed': ['accept', "The node doesn't report when it has unmounted a volume."],
  'snapshot-growth': ['never', 'Only the driver can grow a restored filesystem.'],
  'snapshot-retained': [
    'never',
    "The VolumeSnapshotClass has the deletion policy Retain, so the provider's snapshots are not deleted.",
  ],
  'snapshot-provider': ['never', "The provider's limits on snapshots."],

  // Operators, Helm and GitOps tools, and replacing the StatefulSet.
  'claim-in-use': [
    'never',
    '`pvc/NAME` names a PVC that a workload or a pod uses. Gives the command for that workload.',
  ],
  'claim-of-operator': [
    'accept',
    'The PVC belongs to an operator that uses no StatefulSet. Accepting says that it no longer does.',
  ],
  'owner-active': ['accept', 'An operator would undo the change, and is not paused.'],
  'owner-updated': ['accept', "We can't tell whether the operator's resource has the change. Accepting says it has."],
  'owner-immutable': ['accept', "The operator's resource can't take the change."],
  'owner-needed': ['accept', "The pods need their operator to start or fail over. Accepting says that they don't."],
  'owner-pause': ['never', "The operator can't be paused as asked."],
  'owner-paused': ['accept', 'How long the operator stays paused, and what that costs.'],
  'owner-pause-undone': ['accept', 'Argo CD or Flux may undo the pause.'],
  'owner-unconfirmed': ['never', 'An operator was unpaused, and was not seen to reconcile its resource.'],
  'owner-watching': ['accept', 'An operator runs while volumes are replaced under it.'],
  'gitops-self-heal': ['accept', 'Argo CD or Flux would put the old StatefulSet back.'],
  'gitops-unverified': ['accept', "We can't tell whether Argo CD or Flux would put the old StatefulSet back."],
  'gitops-sync': ['accept', 'A sync by Argo CD or Flux during the run would apply the old StatefulSet.'],
  'source-outdated': ['accept', 'The Helm values or the manifest must be changed before the next deploy.'],
  'template-rejected': ['never', 'The API server would refuse to delete the StatefulSet, or to create the new one.'],
  'template-altered': ['accept', 'A webhook or policy would alter the new StatefulSet.'],
  'template-unverified': ['accept', "A dry run can't show whether a webhook would alter the new StatefulSet."],
  'template-finalizers': [
    'accept',
    "The StatefulSet's finalizers are moved to the new one, and their controllers don't act on the deletion.",
  ],

  // `rename`.
  'rename-impossible': ['never', "The PVs can't be given to the new name, or back to the old one."],
  'rename-outage': ['never', 'All pods stop together, and come back with other names.'],
  'member-names': ['never', "The database stores its members' names, which a rename changes."],
  'replaces-data': [
    'accept',
    'A PVC with the new name has a PV that may hold data. If this is accepted, that PV is kept.',
  ],
  'not-moved': ['never', "Services, PodDisruptionBudgets and other objects of the old name aren't renamed or copied."],
  'crosses-namespaces': [
    'never',
    "What the other namespace's users get access to, and what the moved pods can read there.",
  ],

  // Rollback.
  'cannot-undo': ['never', 'Part of the operation, such as an expansion, stays as it is.'],
  'old-volume-gone': ['never', '`--discard-writes` needs the old PV, and it is gone.'],
  'old-volume-forgotten': [
    'never',
    '`--discard-writes` would start a rebuilt replica on old data that the database would reject.',
  ],
  'writes-discarded': ['never', 'Replicas return to their old PVs, without what was written since.'],
  'moments-differ': ['never', '`--discard-writes` takes each replica back to a different point in time.'],
  'partial-revert': ['accept', '`--discard-writes` would revert only some of the volumes of a replica.'],
  'earlier-operation': [
    'accept',
    'The latest operation was abandoned or only expanded PVCs, so an earlier one is undone. This is an error only with `--discard-writes`.',
  ],
  'never-ready': ['never', 'A rollback would copy back data on which a replica never started.'],
  'copy-kept': ['never', 'A rollback keeps a copy whose original is gone.'],

  // Checks that need the journal or an answer from the API server, and warnings during a run.
  permission: ['accept', 'A verb that the plan needs is not granted.'],
  admission: ['accept', 'In a dry run, the API server refused or changed a request that the plan needs.'],
  'pod-admission': ['accept', "The API server would refuse the pod that replaces a replica's."],
  'pod-reference': ['accept', "A Secret, ConfigMap or key that a replica needs in order to start doesn't exist."],
  'next-node': ['accept', 'No node could take a replica after its stop.'],
  'pending-pods': ['accept', "A Pending pod would take a replica's room, and no other node could take the replica."],
  'scale-up': ['accept', 'A replica that is added later would get no volume from the new template.'],
  'empty-volumes': ['accept', "None of a replica's PVCs has a file, so its data is probably elsewhere."],
  'not-verified': ['never', "Something couldn't be checked, for lack of a permission or of dry runs."],
  'mover-preempts': ['never', "A mover's priority would let it push a replica off its node."],
  'journal-corrupt': ['never', "The journal can't be read, or names objects of another StatefulSet."],
  'journal-newer': ['never', 'A later release wrote the journal.'],
  'journal-image': ['never', 'The journal names a different mover image from the one that you would use.'],
  'journal-overrides': ['never', 'The flags that a command inherits from the journal.'],
  'journal-too-large': ['never', "The operation's journal wouldn't fit in a ConfigMap."],
  'no-way-back': ['accept', "A quota or policy wouldn't admit a replica's old PVC again."],
  'runner-namespace': ['never', "The namespace in `--runner-namespace` doesn't exist, or is a StatefulSet's own."],
  'runner-refused': [
    'never',
    "The API server refused the runner's RBAC objects in a dry run, or the plan is too large to pass to it.",
  ],
  'run-under-way': ['never', 'A dry run was made while another run holds the lock.'],
  'no-watchdog': ['never', 'Nothing will bring a replica back if this machine crashes or loses its connection.'],
  'long-run': ['never', 'The run will take long enough for `--detach`.'],
  stopped: ['never', 'What `stop` found, and where the data is.'],
  'before-window': ['never', 'The change window has not opened, so `resume` asks for the name.'],
  abandons: ['never', 'What `abandon` will do.'],
  'statefulset-gone': ['never', 'Someone else has deleted the StatefulSet.'],
  'already-done': ['never', 'An earlier, interrupted run of the same command already finished this StatefulSet.'],
  'same-aim': ['never', 'A relative resize that failed is retried with the same target size.'],
  'command-needed': ['accept', 'The operation began with a command or `--app-file`, which must be given again.'],
  'third-volume': [
    'accept',
    'A replica was restarted by hand while its PVC was being replaced, and runs on an unknown PV.',
  ],
  'volume-spared': ['never', "A staging PVC's PV may hold data of someone else, so it is not deleted."],
  'volume-not-returned': [
    'never',
    "A statically provisioned PV that a copy used couldn't be wiped, so it is not made Available again.",
  ],
  'last-copy': [
    'accept',
    "`cleanup` doesn't delete an old PV or a VolumeSnapshot that may be the last copy of its data.",
  ],
  'volume-in-use': ['never', "`cleanup` doesn't delete a PV or a VolumeSnapshot that is in use."],
  'claim-foreign': [
    'never',
    "`cleanup` doesn't delete a PVC that has a scaled-down replica's name, but not the StatefulSet's labels.",
  ],
  'replica-unhealthy': ['never', "`cleanup` doesn't delete the old PVs of an unhealthy replica."],
  'volume-not-deletable': ['never', "No driver would delete this PV's disk."],
  'scaled-to-zero': ['accept', '`cleanup` has no running replica to show that the data is safe elsewhere.'],
  'replica-held': ['never', "After a failure, a replica couldn't be brought back. It is still down."],
  'not-reverted': ['never', 'A temporary change could not be undone.'],

  // Checks of the manifests that `apply` reads.
  'manifests-skipped': ['never', 'A Helm chart or a kustomization in the directory was not read: render it first.'],
  'manifest-field': ['accept', "A manifest that differs from the cluster has a field that Kubernetes doesn't know."],
  'not-deployed': ['never', "A StatefulSet in the manifests isn't in the cluster, so there is nothing to change."],
  'claim-immutable': ['never', "The manifest of a PVC changes a field that can't be changed while keeping its data."],
  'left-to-deploy': ['never', 'The mutable fields that differ from the manifest, which `apply` leaves as they are.'],
} as const;

export type CheckId = keyof typeof CHECKS;

/** The checks that `--accept` can override. */
export type AcceptableId = { [Id in CheckId]: (typeof CHECKS)[Id][0] extends 'accept' ? Id : never }[CheckId];

export const CHECK_CATALOG = Object.entries(CHECKS).map(([id, [override, summary]]) => ({ id, override, summary }));

export const isAcceptable = (id: string): id is AcceptableId =>
  CHECK_CATALOG.some((check) => check.id === id && check.override === 'accept');
