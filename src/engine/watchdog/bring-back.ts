// What a watchdog does once the run has stopped renewing its lock: it aborts the turn, as Ctrl-C would.

import { isBlocked } from '../../journal/hold-state.ts';
import { parseJournal } from '../../journal/parse.ts';
import { isUnsettled, midTurn } from '../../journal/progress.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { WATCHDOG_HOLDER } from '../../journal/watchdog.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { readPodsAround } from '../../kube/read.ts';
import type { ConfigMap, Lease } from '../../model/objects.ts';
import { rebuilds } from '../../model/plan.ts';
import { isReady } from '../../model/pods.ts';
import { podOfReplica } from '../../model/workload.ts';
import { proposedResult, type Session } from '../../planning/session.ts';
import type { Run } from '../context/run.ts';
import { underLock } from '../context/under-lock.ts';
import { unlessItTimesOut } from '../context/waiting.ts';
import type { WatchdogAssignment } from '../detached/assignment.ts';
import { withTrail } from '../execution/trail.ts';
import { restoreService } from '../operation/unwind.ts';
import { withRun } from '../operation/with-run.ts';
import { rejoinOrWarn } from '../replica/steps/membership.ts';
import { awaitStarted, noteBackUp } from '../replica/steps/start.ts';

/** How long the watchdog waits for a released replica to start. It is short, so that a person can get the lock. */
const LONGEST_START_SECONDS = 60;

/**
 * Whether the watchdog must act. After a failed attempt, it retries only if a replica is down or the StatefulSet
 * missing.
 */
export async function needsHelp(cluster: Cluster, configMap: ConfigMap, hasTried: boolean): Promise<boolean> {
  const { operation, namespace, name } = parseJournal(configMap);
  if (!operation) return false;
  if (operation.template?.stage === 'replacing' || operation.isRebinding) return true;
  const open = midTurn(operation);
  // A rebuilt replica can be Ready before it has rejoined its peers.
  if (!hasTried && (isUnsettled(operation) || open.some(rebuilds))) return true;
  for (const replica of open) {
    const pods = await readPodsAround({ cluster, namespace, name }, replica.name);
    // One of a Deployment's pods may be Ready while the others are stopped, and can't be replaced.
    if (!isReady(podOfReplica(pods, replica.name)) || isBlocked(pods, replica.name)) return true;
  }
  return false;
}

async function endOutage(run: Run): Promise<void> {
  await restoreService(run);
  // Under OrderedReady, a replica that was released may need us to create its pod.
  const brief = run.uninterruptible(LONGEST_START_SECONDS).stoppedBy(run.signal);
  for (const replica of midTurn(run.operation)) {
    await rejoinOrWarn(run, replica);
    const pod = await unlessItTimesOut(awaitStarted(brief, replica));
    if (isReady(pod)) noteBackUp(run, replica, pod);
  }
  await run.save();
}

/** Takes the lock and ends the outage, but only if the Lease and the journal are unchanged since they were read. */
export function bringBack(
  cluster: Cluster,
  { watches: { namespace, name }, actor, secret, submission }: WatchdogAssignment,
  configMap: ConfigMap,
  staleLease: Lease | undefined,
): Promise<void> {
  const interruption = new AbortController();
  const session: Session = {
    cluster,
    given: {},
    signal: interruption.signal,
    runner: { who: WATCHDOG_HOLDER, sealKey: secret },
    interrupt: (reason) => interruption.abort(reason),
    emit: (event) => console.log(JSON.stringify(event)),
    say: (message) => console.log(message),
    ask: async () => false,
    explainWith: () => {},
  };
  const basis = { namespace, name, staleLease, journalVersion: configMap.metadata.resourceVersion };
  const result = proposedResult(basis, { outcome: 'done' });
  return withTrail(session, { actor, operationId: parseJournal(configMap).operation?.id, result }, (own) =>
    underLock(own, basis, async (locked) => {
      const { operation } = locked.journal;
      if (!operation) return;
      const settings = {
        ...settingsFrom({ appFile: submission.given.appFile }, operation.settings),
        timeoutSeconds: LONGEST_START_SECONDS,
      };
      await withRun({ session: own, locked, settings, result, triesOnce: true }, operation, endOutage);
    }),
  );
}
