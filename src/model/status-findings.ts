/** What each finding of `status` means. Scripts match on these ids, so none is renamed. */
const SUMMARIES = {
  'pod-pending': "A pod can't be scheduled. Says why, node by node.",
  'disk-lost': "A replica's local volume is on a node that is gone. Says how to rebuild it.",
  'pod-unready': 'A pod has a node but is not Ready.',
  'pod-missing': 'A replica has no pod.',
  renamed: 'A rename has taken its PVs, or has scaled it to zero.',
  'claim-unbound': 'A PVC is missing, Pending or Lost.',
  'claim-terminating': 'A PVC is Terminating, and will be removed when its pod stops.',
  'claim-differs': "A PVC's size, StorageClass or VolumeAttributesClass differs from its volumeClaimTemplate.",
  'deploy-failed':
    'The last Helm upgrade, or Argo CD or Flux sync, failed on immutable fields. Gives the `apply` command for it.',
  'release-outdated':
    'The Helm release has a different size or StorageClass from the volumeClaimTemplate, so an upgrade can fail.',
  'release-unknown': 'The volumeClaimTemplate was changed, and you may not read the Helm release to compare it.',
  'expansion-running': 'A volume is growing.',
  'expansion-stuck': 'A PVC has less capacity than it requests, and is not growing.',
  'modification-stuck':
    'A change of VolumeAttributesClass is pending, infeasible or failing, or continues although it was cancelled.',
  'disk-nearly-full':
    'A filesystem has used 85% of its space or inodes. From 95% it is an error, as when a crashing container says that it is full.',
  'disk-mostly-empty': 'No replica uses more than a quarter of a volume. Gives a size, and the saving.',
  'stacked-on-node': 'Replicas share a node.',
  'stacked-in-zone': 'A zone has at least two replicas more than another that could take them.',
  'leftover-claims': 'PVCs remain after a scale-down.',
  'kept-volumes': 'PVs from before an operation are still kept, and paid for.',
  'kept-claims': 'The PVCs of a volumeClaimTemplate that `apply` removed are still kept, and paid for.',
  'kept-snapshots': 'Snapshots from `--snapshot-first` are still kept, and paid for.',
  'last-copy': 'The PV that replaced a kept PV is not in use, so the kept one may be the last copy of its data.',
  'no-persistent-volume': 'The pods have no PVC, so what they write is lost when they move.',
  'deletion-pending': 'A kept PV is to be deleted, and its driver has not finished that.',
  'operation-running': 'Someone is running an operation now.',
  'operation-scheduled': 'A detached run will get to this StatefulSet, in its change window or after others.',
  'operation-prepared': 'Copies are made and wait for the cutover.',
  'operation-waiting': 'An operation stopped on purpose, and can be resumed.',
  'operation-unfinished': 'An operation failed or was interrupted.',
  'preparation-lost': 'The mover pod of a prepared replica has ended, so its copy is not kept up to date.',
  'statefulset-gone': 'The StatefulSet no longer exists, but its journal or volumes do.',
  'journal-unreadable': 'The journal is corrupt, or from a newer release.',
  'cordon-left': 'A node that the plugin cordoned is still cordoned.',
  'drain-blocked': 'A mover pod runs on a cordoned node, so `kubectl drain` refuses that node.',
  'guard-left':
    'Nodes still have the annotation that stops autoscalers from removing them, from an operation that is no longer in the journal.',
  'pin-left': 'The update strategy is still OnDelete, from a `--pin` that is no longer in the journal.',
  'apply-left': 'The update strategy is still OnDelete, from an `apply` that ended before every pod had restarted.',
  'hold-left': "A pod still has the plugin's finalizer, so it can't be replaced.",
  'temporary-left': 'Mover pods, staging PVCs or snapshots belong to no operation.',
  'not-readable': 'You may not read some kinds, so the report is partial.',
  'missing-kinds': 'The file lacks some kinds, so the report is partial.',
  'files-skipped': 'Some files in the directory are not Kubernetes objects, or have an error.',
  'usage-unknown': 'A kubelet gave no disk usage.',
};

export type StatusFindingId = keyof typeof SUMMARIES;

export const STATUS_FINDINGS: { id: string; summary: string }[] = Object.entries(SUMMARIES).map(([id, summary]) => ({
  id,
  summary,
}));
