import type { Finding } from '../../model/finding.ts';
import { KEPT_AT } from '../../model/marks.ts';
import type { Volume } from '../../model/objects.ts';
import type { ReplicaPlan } from '../../model/plan.ts';

function momentOf({ name, volumes }: ReplicaPlan, old: Map<string, Volume>, frozenAt: number | undefined): string {
  const volume = volumes.map(({ claim }) => old.get(claim)).find(Boolean);
  if (!volume) return `${name} keeps its present data`;
  // A format 1 journal has no such time, and a volume is marked as kept at the end of the outage.
  const keptAt = volume.metadata.annotations?.[KEPT_AT];
  const stopped = new Date(frozenAt ?? NaN).toJSON() as string | null;
  return `${name} returns to ${stopped ?? (keptAt ? `its last stop before ${keptAt}` : 'its last stop on the old volume')}`;
}

/** What `--discard-writes` means for each replica. `old` has the kept volumes, by claim. */
export function revertFindings(
  replicas: ReplicaPlan[],
  old: Map<string, Volume>,
  frozenAt: Map<string, number | undefined> = new Map(),
): Finding[] {
  if (old.size === 0) return [];
  const moments = replicas
    .toSorted((a, b) => a.ordinal - b.ordinal)
    .map((replica) => momentOf(replica, old, frozenAt.get(replica.name)));
  const discarded: Finding = {
    id: 'writes-discarded',
    severity: 'warning',
    message: ['Everything written since these moments stays behind:', ...moments].join('\n'),
    fix: 'The newer volumes are kept until you run cleanup.',
  };
  const differ: Finding = {
    id: 'moments-differ',
    severity: 'warning',
    message:
      'These moments differ, so the replicas may disagree on their data and on who leads. After a switchover, each may come back as a standby.',
    fix: 'Leave out --discard-writes to keep them in step. Give --leader-selector to have the run fail if none leads.',
  };
  return replicas.length > 1 ? [discarded, differ] : [discarded];
}
