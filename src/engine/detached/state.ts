import type { RunEnding } from '../../journal/run-report.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { CONFIGMAPS } from '../../kube/kinds.ts';
import { updateWith } from '../context/updating.ts';
import { stateName, type RunnerAssignment } from './assignment.ts';

const STATE_KEY = 'state.json';

/** The state that one runner pod passes to the next. It is stored in a ConfigMap in the runner's own namespace. */
export interface RunnerState {
  /** How many of the Job's pods have held the leader's Lease so far. */
  attempts: number;
  /** How many of those pods have died since the run last made progress. */
  deaths: number;
  /** The first step that isn't finished. */
  step: number;
  /** The steps' places in the assignment, in the order in which they are taken. By default they keep their places. */
  sequence?: number[];
  startedAt?: number;
  /** Every StatefulSet has a progress report, and an evacuation's nodes are cordoned. */
  isAnnounced?: boolean;
  /** A StatefulSet has been left prepared or waiting. */
  isPartial?: boolean;
  /** The step whose operation is known to have a journal. */
  journaled?: number;
  ending?: RunEnding;
  /** The user gave up waiting for the runner before it had begun. */
  isWithdrawn?: boolean;
}

/** Applies `change` to the stored state atomically. Resolves to the new state. */
export async function changeState(
  cluster: Cluster,
  { namespace, actor }: RunnerAssignment,
  change: (state: RunnerState) => Partial<RunnerState>,
): Promise<RunnerState> {
  let state: RunnerState = { attempts: 0, deaths: 0, step: 0, isWithdrawn: true };
  await updateWith(cluster)(CONFIGMAPS, { namespace, name: stateName(actor.id) }, ({ data }) => {
    const stored = JSON.parse(data?.[STATE_KEY] ?? '{"attempts":0,"deaths":0,"step":0}') as RunnerState;
    state = { ...stored, ...change(stored) };
    return { data: { [STATE_KEY]: JSON.stringify(state) } };
  });
  return state;
}
