import { named, type ClusterState } from '../../../model/cluster-state.ts';
import { formatDuration } from '../../../model/duration.ts';
import type { Finding } from '../../../model/finding.ts';
import type { LabelSelector } from '../../../model/objects.ts';
import type { ColdReason, Plan } from '../../../model/plan.ts';
import { bytesOf, formatBytes, toQuantity } from '../../../model/quantity.ts';
import { capacityOf } from '../../../model/replicas.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import { listOf } from '../../../model/wording.ts';
import { describeWorkload, kindOf } from '../../../model/workload.ts';
import { copiesOf, type Copy } from '../../../mover/spec/copies.ts';
import { coldCopyTime } from '../../../mover/spec/copy-time.ts';
import { applicationIdentity, enforcedLevel } from '../../../mover/spec/identity.ts';
import { MOVER_ROLES } from '../../../mover/spec/names.ts';
import { moverLabels } from '../../../mover/spec/pod-parts.ts';
import { isTrackable, isBlock } from '../../../mover/spec/pod.ts';
import { COLD_REASONS } from '../cold.ts';
import { shorterOutageAdvice } from '../outage.ts';
import type { CheckInput } from './check.ts';

function unknownUser(snapshot: ClusterState, plan: Plan, copies: Copy[]): Finding[] {
  if (enforcedLevel(named(snapshot.namespaces, plan.namespace)) !== 'restricted') return [];
  if (copies.every(({ application, volume }) => applicationIdentity(application, volume.template))) return [];
  return [
    {
      id: 'mover-user',
      severity: 'error',
      message: `${plan.namespace} enforces the restricted Pod Security level, so the mover pod must run as the application's user, but ${kindOf(plan.name) === 'pvc' ? 'no pod shows which that is' : "the pod doesn't specify a user"}.`,
      fix:
        kindOf(plan.name) === 'pvc'
          ? 'Let the namespace enforce baseline for the run.'
          : "Set runAsUser in the pod template's securityContext, or let the namespace enforce baseline for the run.",
    },
  ];
}

/** A PodDisruptionBudget that counted a mover as a replica would allow one eviction too many. */
function selectors({ snapshot: { services, budgets, set }, plan, settings }: CheckInput): Finding[] {
  const labelSets = [...MOVER_ROLES, 'keeper'].map((role) => moverLabels({ id: '', set: plan.name }, role, settings));
  const candidates = [
    ...services.map(({ metadata, spec }) => ({
      what: `Service ${metadata.name}`,
      selector: { matchLabels: spec?.selector },
    })),
    ...(settings.moverTemplate ? budgets : []).map(({ metadata, spec }) => ({
      what: `PodDisruptionBudget ${metadata.name}`,
      selector: spec?.selector ?? {},
    })),
    { what: describeWorkload(plan.name), selector: set.spec.selector },
  ];
  const isOnlyNegative = (selector: LabelSelector): boolean => matchesSelector(selector, {});
  return candidates
    .filter(
      ({ selector }) => !isOnlyNegative(selector) && labelSets.some((labels) => matchesSelector(selector, labels)),
    )
    .map(({ what }) => ({
      id: 'mover-selected',
      severity: 'error',
      message: `${what} would select a mover pod as one of its pods: its selector has only labels that movers carry.`,
      fix: settings.moverTemplate
        ? 'Remove those labels from the mover template.'
        : "Add one of the application's own labels to its selector.",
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
      fix: `Give a --size of at least ${toQuantity(capacityOf(largest))}, or use --strategy rebuild.`,
    },
  ];
}

const REMEDIES: Partial<Record<ColdReason, string>> = {
  selinux: " Or give the application a seLinuxOptions.level, so that a mover pod doesn't relabel its files.",
  'no-room': ' Or free up resources on the node, or lower the requests of the mover pods with --mover-template.',
};

function coldCopies({ plan, settings }: CheckInput, copies: Copy[]): Finding[] {
  const all = copies.filter(({ volume, replica }) => !volume.warm && replica.state === 'serving');
  return [...Map.groupBy(all, ({ volume }) => volume.why ?? 'asked')].map(([why, cold]) => {
    const bytes = Math.max(...cold.map(({ claim }) => Number(capacityOf(claim))));
    const fit = cold.some(shrinks) ? ' Whether the data fits is known only then.' : '';
    return {
      id: 'cold-copy',
      severity: 'warning',
      message:
        `${claimsOf(cold)} can't be copied while the replica runs, since ${COLD_REASONS[why]}. So the replica is down for its whole copy. ` +
        `For a full ${formatBytes(bytes)} at 125 MiB/s, that is about ${formatDuration(coldCopyTime(bytes).high)}.${fit}`,
      fix: `Run it when the application can do without one replica for that long.${REMEDIES[why] ?? ''} ${shorterOutageAdvice(plan, settings)}`,
    };
  });
}

function untracked({ settings }: CheckInput, copies: Copy[]): Finding[] {
  const others = copies.filter((copy) => !isTrackable({ ...copy, settings }));
  if (!settings.trackWrites || others.length === 0) return [];
  const message = `Writes to ${claimsOf(others)} won't be tracked: that needs a warm copy of a PVC that isn't ReadWriteMany.`;
  return [{ id: 'writes-untracked', severity: 'warning', message, fix: '' }];
}

/** The problems of a copy that can be found before any mover is created. */
export function moverFindings(subject: CheckInput): Finding[] {
  const { snapshot, plan } = subject;
  const copies = copiesOf(snapshot, plan);
  if (copies.length === 0) return [];
  return [
    ...unknownUser(snapshot, plan, copies),
    ...selectors(subject),
    ...blockShrinks(copies),
    ...coldCopies(subject, copies),
    ...untracked(subject, copies),
  ];
}
