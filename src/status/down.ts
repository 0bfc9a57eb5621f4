// Who is down, since when, and what will bring it back.

import { holderOf } from '../journal/lease.ts';
import { mayBeHeld } from '../journal/phase.ts';
import { hasLiveWatchdog, WATCHDOG_HOLDER } from '../journal/watchdog.ts';
import { isHeld, isReady } from '../model/pods.ts';
import type { Replica } from '../model/replicas.ts';
import { kindOf } from '../model/workload.ts';
import type { SetObjects } from './inventory/grouping.ts';
import type { Survey } from './inventory/survey.ts';
import type { DetachedRun, DownStatus } from './report.ts';

function whoRestarts(objects: SetObjects, survey: Survey, run: DetachedRun | undefined): Omit<DownStatus, 'name'> {
  const holder = holderOf(objects.lease, survey.now);
  const hasWatchdog = survey.areWatchdogsKnown ? hasLiveWatchdog(survey.leases, objects, survey.now) : undefined;
  // While a runner's pod is being replaced, the Lease has expired but still names the runner.
  if (run && objects.lease?.spec.holderIdentity?.includes(run.id)) return { broughtBackBy: 'runner' };
  if (holder?.startsWith(WATCHDOG_HOLDER)) return { broughtBackBy: 'watchdog' };
  if (holder) return { broughtBackBy: 'run', hasWatchdog };
  if (hasWatchdog) return { broughtBackBy: 'watchdog' };
  const lacksObjects = 'file' in survey.source || survey.unread.has('configmaps') || survey.unread.has('leases');
  return {
    broughtBackBy:
      lacksObjects || (objects.entry?.journal?.operation && hasWatchdog === undefined) ? 'unknown' : 'nobody',
  };
}

export function downStatusOf(
  objects: SetObjects,
  survey: Survey,
  run: DetachedRun | undefined,
): DownStatus[] | undefined {
  if (survey.unread.has('pods') || kindOf(objects.name) === 'pvc') return undefined;
  const records = objects.entry?.journal?.operation?.replicas ?? {};
  const isKeptDown = ({ name, pod, volumes }: Replica): boolean => {
    const isMidSwap = volumes.some(({ claim }) => !claim || claim.metadata.deletionTimestamp);
    return pod && isHeld(pod)
      ? !!pod.metadata.deletionTimestamp
      : isMidSwap && mayBeHeld(records[name]?.phase ?? 'pending');
  };
  const down = objects.replicas
    .filter((replica) => !isReady(replica.pod) && (isKeptDown(replica) || (objects.exists && !replica.leftover)))
    .toSorted((a, b) => Number(isKeptDown(b)) - Number(isKeptDown(a)))
    .map((replica): DownStatus => {
      const { name, pod } = replica;
      const unready = pod?.status?.conditions?.find(({ type, status }) => type === 'Ready' && status !== 'True');
      const since = (
        new Date(records[name]?.stoppedAt ?? unready?.lastTransitionTime ?? NaN).toJSON() as string | null
      )?.replace(/\.\d+/, '');
      return {
        name,
        since,
        ...(isKeptDown(replica) ? whoRestarts(objects, survey, run) : { broughtBackBy: 'kubernetes' }),
      };
    });
  return down.length > 0 ? down : undefined;
}
