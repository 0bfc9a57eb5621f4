import { formatDuration } from '../../model/duration.ts';
import type { CheckInfo, Finding } from '../../model/finding.ts';
import { bytesOf, formatBytes } from '../../model/quantity.ts';
import { capacityOf } from '../../model/replicas.ts';
import { named, type Snapshot } from '../../model/snapshot.ts';
import { listOf } from '../../model/wording.ts';
import { copiesOf, type Copy } from '../../mover/copies.ts';
import { applicationIdentity, enforcedLevel } from '../../mover/identity.ts';
import { MOVER_ROLES, temporaryLabels } from '../../mover/names.ts';
import { isBlock, MESH_LABELS, ROOT_MAY_DIFFER } from '../../mover/pod.ts';
import { coldCopyTime } from '../copy-time.ts';
import { betterWays } from '../outage.ts';
import type { Plan } from '../plan.ts';

export const MOVER_CHECKS: CheckInfo[] = [
  {
    id: 'mover-user',
    summary: "The namespace enforces the restricted level, and the application's user isn't known.",
    override: 'never',
  },
  { id: 'mover-selected', summary: "A Service's selector would match a mover.", override: 'never' },
  { id: 'block-shrink', summary: 'A block volume would be copied to a smaller one.', override: 'never' },
  { id: 'cold-copy', summary: 'A volume can be copied only while its replica is down.', override: 'accept' },
  { id: 'long-outage', summary: 'A replica may be down for more than a minute.', override: 'accept' },
  {
    id: ROOT_MAY_DIFFER,
    summary: "A mover that isn't root found that the new volume's root has another owner or mode.",
    override: 'accept',
  },
];

function unknownUser(snapshot: Snapshot, plan: Plan, copies: Copy[]): Finding[] {
  if (enforcedLevel(named(snapshot.namespaces, plan.namespace)) !== 'restricted') return [];
  if (copies.every(({ application, volume }) => applicationIdentity(application, volume.template))) return [];
  return [
    {
      id: 'mover-user',
      severity: 'error',
      message: `${plan.namespace} enforces the restricted Pod Security level, so the mover must run as the application's user, and the pod doesn't say who that is.`,
      fix: "Set runAsUser in the pod template's securityContext, or let the namespace enforce baseline for the run.",
    },
  ];
}

function selectingServices({ services }: Snapshot, plan: Plan): Finding[] {
  const labelSets = MOVER_ROLES.map((role) => ({
    ...temporaryLabels({ id: '', set: plan.name }, role),
    ...MESH_LABELS,
  }));
  return services
    .filter(({ metadata, spec }) => {
      const selector = Object.entries(spec?.selector ?? {});
      const matches = labelSets.some((labels) => selector.every(([key, value]) => labels[key] === value));
      return metadata.namespace === plan.namespace && selector.length > 0 && matches;
    })
    .map(({ metadata }) => ({
      id: 'mover-selected',
      severity: 'error',
      message: `Service ${metadata.name} would send its traffic to a mover: its selector has only labels that movers carry.`,
      fix: "Add one of the application's own labels to its selector.",
    }));
}

const shrinks = ({ claim, volume }: Copy): boolean => bytesOf(volume.to.size) < capacityOf(claim);
const claimsOf = (copies: Copy[]): string => listOf(copies.map(({ volume }) => volume.claim));

function blockShrinks(copies: Copy[]): Finding[] {
  const smaller = copies.filter((copy) => isBlock(copy.claim) && shrinks(copy));
  if (smaller.length === 0) return [];
  const largest = smaller.map(({ claim }) => claim).reduce((a, b) => (capacityOf(a) > capacityOf(b) ? a : b));
  return [
    {
      id: 'block-shrink',
      severity: 'error',
      message: `A block volume can't be copied to a smaller one, since only its application knows which bytes matter: ${claimsOf(smaller)}.`,
      fix: `Give a --size of at least ${largest.status?.capacity?.storage}, or use --strategy rebuild.`,
    },
  ];
}

function coldCopies(plan: Plan, copies: Copy[]): Finding[] {
  const cold = copies.filter(({ volume, replica }) => !volume.warm && replica.state === 'serving');
  if (cold.length === 0) return [];
  const bytes = Math.max(...cold.map(({ claim }) => Number(capacityOf(claim))));
  const isExclusive = cold.some(({ claim }) => claim.spec.accessModes?.includes('ReadWriteOncePod'));
  const what = isExclusive
    ? 'A ReadWriteOncePod volume'
    : 'The nodes enforce SELinux and the application sets no level. Its volume';
  const remedy = isExclusive
    ? ''
    : ' Or give the application a seLinuxOptions.level, so that a mover relabels nothing.';
  const fit = cold.some(shrinks) ? ' Whether the data fits is known only then.' : '';
  return [
    {
      id: 'cold-copy',
      severity: 'warning',
      message:
        `${what} can't be copied ahead, so the replica is down for its whole copy: ${claimsOf(cold)}. ` +
        `For a full ${formatBytes(bytes)} at 125 MiB/s, that is about ${formatDuration(coldCopyTime(bytes).high)}.${fit}`,
      fix: `Run it when one replica can be spared for that long.${remedy} ${betterWays(plan)}`,
    },
  ];
}

/** What can be known about a copy before anything is made. */
export function moverFindings(snapshot: Snapshot, plan: Plan): Finding[] {
  const copies = copiesOf(snapshot, plan);
  if (copies.length === 0) return [];
  return [
    ...unknownUser(snapshot, plan, copies),
    ...selectingServices(snapshot, plan),
    ...blockShrinks(copies),
    ...coldCopies(plan, copies),
  ];
}
