import { asProblem } from '../../kube/as-problem.ts';
import { setGone } from '../../kube/read.ts';
import { formatDuration } from '../../model/duration.ts';
import type { Finding } from '../../model/finding.ts';
import { FEWEST_TO_REBUILD } from '../../model/plan.ts';
import { isFinished } from '../../model/pods.ts';
import { messageOf, Problem } from '../../model/problem.ts';
import { ordinalsOf } from '../../model/replicas.ts';
import { formatSpan } from '../../model/time-estimate.ts';
import { TRAITS } from '../../model/volume-methods.ts';
import { count, listOf } from '../../model/wording.ts';
import { DowntimeExceeded, TurnAborted } from '../context/errors.ts';
import { waitFor, type WaitResult, type Run } from '../context/run.ts';
import type { TurnFailure, WaitReason } from './machine.ts';
import type { Observation } from './observe.ts';
import { holdLost } from './steps/hold.ts';
import { misplacement } from './steps/steering.ts';
import type { Turn } from './turn.ts';

// The messages for the moves that `decide` returns.

export function waitOf(
  reason: WaitReason,
  { pod, leadership, peers, rolled = [], obstacle }: Observation,
): WaitResult<never> {
  switch (reason) {
    case 'leader':
      return waitFor('exactly one leader', leadership?.said);
    case 'rollout':
      return { ...waitFor(`the rollout to reach ${listOf(rolled)}`), progress: rolled.length };
    case 'pause':
      return { ...waitFor('the pause to end'), progress: Date.now() };
    case 'peers':
    case 'obstacle':
      return { wait: (reason === 'peers' ? peers : obstacle) ?? { reason: 'the other replicas' } };
    case 'shutdown': {
      // The pod may use its whole termination grace period, however short --timeout is.
      const graceLeft = Math.max(0, Date.parse(pod?.metadata.deletionTimestamp ?? '') - Date.now());
      const what = pod && isFinished(pod) ? 'the kubelet to unmount' : 'the pod to shut down';
      return { ...waitFor(what), progress: graceLeft };
    }
  }
}

export function deferralOf({ replica, record }: Turn, { facts }: Observation): string {
  return facts.limit === 'deadline' || !record.expected
    ? `--deadline had passed before ${replica.name}'s turn.`
    : `${replica.name} would be down for ${formatSpan(record.expected)}, which may be longer than --max-downtime.`;
}

function overrunOf({ settings }: Run, turn: Turn): DowntimeExceeded {
  const { replica, record, syncEndsAt = 0 } = turn;
  const since = (moment: number): string => formatDuration((moment - (record.stoppedAt ?? moment)) / 1000);
  const [work = 'its final copy had not ended'] = replica.volumes.flatMap(
    ({ action }) => TRAITS[action].unfinished ?? [],
  );
  const what = record.phase === 'stopping' ? 'it was still shutting down' : work;
  const why =
    syncEndsAt > Date.now()
      ? `its final copy could not have ended before ${since(syncEndsAt)}`
      : `${what} after ${since(Date.now())}`;
  const expected = record.expected ? ` (the estimated downtime was ${formatSpan(record.expected)})` : '';
  const cap = formatDuration(settings.maxDowntimeSeconds ?? 0);
  return new DowntimeExceeded(
    `${replica.name} went back to its old volume to stay within --max-downtime ${cap}: ${why}${expected}.`,
  );
}

export const rolloutWarning = ({ replica }: Turn, { rolled = [] }: Observation): Finding => ({
  id: 'rollout',
  severity: 'warning',
  message: `A rollout began during ${replica.name}'s turn, and may take ${listOf(rolled)} down at the same time. ${replica.name} was brought back at once.`,
  fix: '',
});

/** After a `TurnAborted`, the turn starts again. Any other error ends the run, once the replica is back up. */
export function problemForSetback(setback: TurnFailure, run: Run, turn: Turn, seen: Observation): Problem {
  const { replica } = turn;
  const { name } = replica;
  const failure = (message: string, details: Problem['details']): Problem => new Problem('failed', message, details);
  switch (setback) {
    case 'set-gone':
      return setGone(run);
    case 'too-few-peers': {
      const scale = count(seen.set ? ordinalsOf(seen.set).length : 0, 'replica');
      return failure(
        `${name} was not emptied: ${run.name} has been scaled to ${scale}, which is too few to rebuild its data from.`,
        {
          id: 'rebuild-peers',
          fix: `Scale the StatefulSet to ${FEWEST_TO_REBUILD} or more replicas.`,
        },
      );
    }
    case 'peer-down':
      return failure(`Another replica went down during ${name}'s turn, so that turn was stopped.`, {
        id: 'unready-replica',
        clusterSaid: seen.peers?.clusterSaid,
        fix: `Wait for ${seen.peers?.reason}.`,
      });
    case 'rollout':
      return new TurnAborted(`The run will try ${name} again once the rollout is over.`);
    case 'not-cleared':
      return new TurnAborted(`${name} had not stopped yet, so the run will try this replica again.`);
    case 'overrun':
      return overrunOf(run, turn);
    case 'hold-lost':
      return holdLost(replica);
    case 'node-lost':
      return failure(
        `Node ${seen.pod?.spec.nodeName} was lost while ${name} was stopping, so its PVCs were not changed.`,
        {
          id: 'node-lost',
          fix: 'Bring the node back, or delete its Node object if it is gone for good.',
        },
      );
    case 'claim-shared':
      return new TurnAborted(`Another pod may have written to ${name}'s volume: waiting for ${seen.obstacle?.reason}.`);
    case 'unwatched':
      return new TurnAborted(
        `The run was interrupted after ${name}'s final copy, and another pod may have written to its PVCs since, so the run will try this replica again.`,
      );
    case 'partly-put-back':
      return failure(`Someone has bound some, but not all, of ${name}'s PVCs to their old PVs again.`, {
        id: 'claim-changed',
        fix: 'Bind the other PVCs to their old PVs too, as docs/safety.md shows.',
      });
    case 'unfit-to-start-empty':
      return failure(
        `${name} can't return to its old PV, and too few other replicas are Ready to refill an empty one.`,
        {
          id: 'replica-held',
          clusterSaid: seen.refusal,
          fix: `Make sure that the StatefulSet has ${FEWEST_TO_REBUILD} or more replicas, and that all the others are Ready.${seen.facts.forgotten ? '' : ' Or allow PVCs of its old StorageClass again, and stop any other pod that mounts them.'}`,
        },
      );
    case 'landed-elsewhere':
      return new TurnAborted(`${misplacement(run, replica)} It will be moved once more.`);
    case 'landed-elsewhere-again':
      return failure(misplacement(run, replica) ?? '', {
        id: 'landed-elsewhere',
        fix: 'Check what else decides where the pod runs: another scheduler, a webhook, a new node, or a toleration of cordons.',
      });
  }
}

/**
 * The error to report when `error` prevented bringing the replica back up. `cause` is the earlier failure that aborted
 * its turn, if any.
 */
export function stillHeld({ replica }: Turn, cause: unknown, error: unknown, refusal: string | undefined): Problem {
  const details = error instanceof Problem ? error.details : {};
  const lead = cause ? `${messageOf(cause)} Then ${replica.name}` : replica.name;
  const why = cause && messageOf(cause) === messageOf(error) ? '.' : `: ${messageOf(error)}`;
  return new Problem('failed', `${lead} could not be brought back${why}`, {
    ...details,
    stack: [cause, error].map((each) => each !== undefined && asProblem(each).details.stack).find(Boolean) || undefined,
    id: (!cause && details.id) || 'replica-held',
    clusterSaid: refusal ?? details.clusterSaid,
    fix:
      details.fix ??
      (refusal &&
        'Its old PV is intact, but the cluster refuses to create its old PVC again. Change the ResourceQuota or admission policy that refuses it.'),
  });
}

export const notBackUp = ({ replica }: Turn, cause: Problem): Problem =>
  new Problem('failed', `${cause.message} It has not become Ready since.`, {
    id: 'unready-replica',
    fix: `Look at the events and the log of ${replica.name}.`,
  });
