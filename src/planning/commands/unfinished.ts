import { holdAmong, isCommitted, isHoldIntact } from '../../journal/hold-state.ts';
import { isReleased, mayBeHeld } from '../../journal/phase.ts';
import { hasMoved, midTurn, recordOf, swapsOf } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { recoveryCommands, recoveryCommandsText } from '../../journal/recovery-commands.ts';
import { readPodsAround, readSet, unlessForbidden } from '../../kube/read.ts';
import { utcTime } from '../../model/change-window.ts';
import type { OpenTurn } from '../../model/outcome.ts';
import { isStaged } from '../../model/plan.ts';
import { isHeld, isReady } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { podOfReplica } from '../../model/workload.ts';
import { addressOf, type Session } from '../session.ts';

export async function openTurnOf(
  { cluster }: Session,
  operation: Operation,
  command: 'resume' | 'rollback' | 'abandon',
): Promise<OpenTurn | undefined> {
  const [replica] = midTurn(operation);
  if (!replica) return undefined;
  const place = { cluster, namespace: operation.plan.namespace, name: operation.plan.name, operation };
  const found = await unlessForbidden(Promise.all([readPodsAround(place, replica.name), readSet(place)]));
  if (!found) return undefined;
  const [pods, set] = found;
  const pod = podOfReplica(pods, replica.name);
  const record = recordOf(operation, replica);
  const { phase, stoppedAt, escaped = false, forgotten } = record;
  const hold = holdAmong(replica.name, record, pods, set);
  const staysOnNew = forgotten || isCommitted(phase, { hold, escaped });
  const goesOn = staysOnNew || (isHoldIntact({ hold }) && phase !== 'withdrawing' && phase !== 'restoring');
  const actions = {
    resume: goesOn ? 'finish' : 'repeat',
    rollback: !staysOnNew ? 'start-old' : isReleased(phase) ? 'undo' : 'start-new',
    abandon: staysOnNew ? 'start-new' : 'start-old',
  } as const;
  return {
    replica: replica.name,
    state: isReady(pod) ? 'ready' : pod && isHeld(pod) && mayBeHeld(phase) ? 'held' : 'down',
    downSince: stoppedAt === undefined || isReady(pod) ? undefined : utcTime(stoppedAt),
    action: actions[command],
  };
}

/** The PVCs that have a copy which no replica has run on. */
export const unusedCopiesOf = (operation: Operation): string[] =>
  operation.plan.replicas
    .filter((replica) => !hasMoved(recordOf(operation, replica)) && !recordOf(operation, replica).escaped)
    .flatMap((replica) => swapsOf(operation, replica))
    .filter(({ plan, record }) => isStaged(plan) && record.newVolume)
    .map(({ plan }) => plan.claim);

/** The error for a command that is blocked by an unfinished operation. */
export function unfinishedOperationError(session: Session, operation: Operation): Problem {
  const { goal, startedBy, startedAt, state, plan } = operation;
  const message = `${plan.namespace}/${plan.name} has ${state === 'prepared' ? 'a prepared' : 'an unfinished'} ${goal.command}, started by ${startedBy} at ${startedAt}.`;
  const fix = recoveryCommandsText('Finish it first:', recoveryCommands(addressOf(session, plan.namespace), operation));
  return new Problem('busy', message, { id: 'unfinished', fix });
}
