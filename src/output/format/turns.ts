import { shapeChange } from '../../model/change-text.ts';
import { roleText, type MemberRole } from '../../model/members.ts';
import type { SetResult } from '../../model/outcome.ts';
import { hasWork, isStaged, type ReplicaPlan, type VolumePlan } from '../../model/plan.ts';
import { isStatefulSet } from '../../model/workload.ts';
import { placeText, remainingOf, replicaStateIn } from './changes.ts';
import { paint } from './colour.ts';
import { openTurnText } from './open-turn.ts';
import { clean, hang, pad, padLeft, widthOf } from './text.ts';

type Naming = (volume: VolumePlan) => string;

/** In quotes, since a template is often called something like `data`. */
const quoted: Naming = ({ template }) => `volume "${template}"`;

/** What happens to the volume before the pod stops, and what while it is down. */
function actsOn(volume: VolumePlan, replica: ReplicaPlan, name: Naming): { before?: string; during?: string } {
  switch (volume.action) {
    case 'keep':
      return volume.reason ? { before: `leave ${quoted(volume)} alone (${volume.reason})` } : {};
    case 'expand':
      return { before: `grow ${name(volume)} in place` };
    case 'modify':
      return { before: `change ${name(volume)} in place` };
    case 'copy':
      if (replica.state !== 'serving') return { during: `copy ${name(volume)} to a new volume` };
      return volume.warm
        ? { before: `copy ${name(volume)} while it serves` }
        : { during: `copy all of ${name(volume)} while it is down` };
    case 'snapshot':
      return {
        before: `take a snapshot of ${name(volume)} ahead`,
        during: 'take another, and restore that to a new volume',
      };
    case 'rebuild':
      return { during: `replace ${name(volume)} with an EMPTY volume` };
    case 'revert':
      return { during: `put ${name(volume)} back on ${volume.volume}, as it was then` };
  }
}

function turnText(set: SetResult, replica: ReplicaPlan, name: Naming): string {
  const progress = replicaStateIn(set, replica);
  const { to, restart, state, volumes } = replica;
  const acts = volumes.map((volume) =>
    progress === 'prepared' && volume.action === 'copy' && volume.warm
      ? { before: `${name(volume)} is copied ahead; catch up` }
      : actsOn(volume, replica, name),
  );
  const during = acts.flatMap((act) => act.during ?? []);
  const others = to && to.allowed.length > 1 ? ' or another allowed node' : '';
  const where = to ? ` on ${placeText(to)}${others}` : '';
  const all = replica.pods && replica.pods.length > 1 ? ` all ${replica.pods.length} pods together` : '';
  const stop = during.length > 0 ? [`stop${all}`, ...during, `start${where}`] : [`restart${all}${where}`];
  const unattended = isStatefulSet(replica.name) || !to ? during : during.map((act) => `${act} on ${placeText(to)}`);
  const steps = [...acts.flatMap((act) => act.before ?? []), ...(restart && state !== 'absent' ? stop : unattended)];
  if (!set.terms?.onlyPrepares || !hasWork(replica)) return steps.join(', ') || 'nothing to do';
  const ahead = volumes.flatMap((volume, index) => (isStaged(volume) ? (acts[index]?.before ?? []) : []));
  const later = steps.filter((step) => !ahead.includes(step));
  return [ahead.join(', '), `at the cutover, ${later.join(', ')}`].filter(Boolean).join('; ');
}

/** For a replica that was left in the middle of its turn, this starts with how that turn is finished or undone. */
function stepsText(set: SetResult, replica: ReplicaPlan, name: Naming): string {
  const open = set.openTurn?.replica === replica.name ? set.openTurn : undefined;
  const where = whereText(open ? { ...replica, state: 'serving' } : replica, set.roles?.[replica.name]);
  if (!open || open.action === 'undo') return `${where}: ${turnText(set, replica, name)}`;
  const first = `${where}: ${openTurnText(open)}`;
  if (open.action === 'finish' || !hasWork(replica)) return first;
  return `${first}${open.action === 'repeat' ? ':' : '; then'} ${turnText(set, replica, name)}`;
}

function whereText({ state, from }: ReplicaPlan, role: MemberRole | undefined): string {
  if (role) return `${placeText(from)}, ${roleText(role)}`;
  if (state === 'absent') return 'no pod';
  return state === 'down' ? `${placeText(from)}, already down` : placeText(from);
}

/** One entry for each replica, numbered in the order of their turns. Nothing is cut: it wraps. */
export function turnLines(set: SetResult, width: number): string[] {
  const isOpen = ({ name }: ReplicaPlan): boolean => name === set.openTurn?.replica;
  const replicas = (set.plan?.replicas ?? []).toSorted((a, b) => Number(isOpen(b)) - Number(isOpen(a)));
  const left = remainingOf(set);
  const remaining = replicas.filter((replica) => isOpen(replica) || left.includes(replica));
  // The plan's heading has the change already, unless it differs between the replicas.
  const byTemplate = Map.groupBy(
    replicas.flatMap(({ volumes }) => volumes).filter(({ action }) => action !== 'keep'),
    ({ template }) => template,
  );
  const isSameEverywhere = new Map(
    [...byTemplate].map(([template, volumes]) => [template, new Set(volumes.map(shapeChange)).size === 1]),
  );
  const name: Naming = (volume) =>
    isSameEverywhere.get(volume.template) ? quoted(volume) : `${quoted(volume)} (${shapeChange(volume)})`;
  const nameWidth = Math.max(...replicas.map((replica) => widthOf(clean(replica.name))));
  const numberWidth = `${remaining.length}.`.length;

  return replicas.flatMap((replica) => {
    const turn = remaining.indexOf(replica) + 1;
    const state = replicaStateIn(set, replica);
    const label = `  ${padLeft(turn > 0 ? `${turn}.` : '-', numberWidth)} ${pad(clean(replica.name), nameWidth)}  `;
    const text = clean(state === 'done' && hasWork(replica) ? 'already done' : stepsText(set, replica, name));
    const lines =
      widthOf(label) > width / 2 ? [label.trimEnd(), ...hang('       ', text, width)] : hang(label, text, width);
    return turn > 0 ? lines : lines.map((line) => paint('dim', line));
  });
}
