import { catalogOf } from '../../../model/finding.ts';

export const {
  checks: PLACEMENT_CHECKS,
  refusal,
  warning,
  notice,
} = catalogOf({
  'no-destination': ['never', 'No node matches the destination flags.'],
  'volume-zone': ['never', "The destination has no node in a volume's zone, and `--allow-copy` is not given."],
  'local-volume': ['never', 'A replica would leave a local volume behind, and `--allow-copy` is not given.'],
  'shared-volume': ['never', 'A claim that a replica shares with other pods keeps it from the destination.'],
  'no-node': ['never', 'The scheduler would put a replica on no node of the destination.'],
  'no-room': ['never', "The replicas don't fit in the destination together, in the order of their turns."],
  'fixed-node': ['never', 'The pod template sets `nodeName`, which nothing can steer.'],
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
  'displaced-pods': ['accept', "The other pods that a drain would displace don't fit on the nodes that remain."],
  'no-source': ['accept', '`--from-node-selector` matches no node.'],
  'one-zone': ['accept', 'Replicas that span several zones would end up in one.'],
  drift: ['accept', 'Nothing keeps the replicas from going back to the nodes that they leave.'],
  'stranded-claims': ['accept', "A claim has no pod, and the destination can't reach its volume."],
  'unjudged-scheduling': [
    'accept',
    'The pods use another scheduler, or devices claimed through DRA, which are not judged.',
  ],
  'anti-affinity': ['accept', 'Suggests the rule that keeps replicas apart after `--spread`.'],
});
