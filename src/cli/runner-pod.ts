// The program in a runner's pod.
import { runnerName, type RunnerAssignment } from '../engine/detached/assignment.ts';
import { awaitLead } from '../engine/detached/election.ts';
import { lead } from '../engine/detached/leader.ts';
import { adopt, ownedBy, removeRunner } from '../engine/detached/ownership.ts';
import type { Lock } from '../journal/lock.ts';
import { CLUSTER_ROLES } from '../kube/kinds.ts';
import { openCluster } from '../kube/open.ts';
import type { RunEvent } from '../model/events.ts';
import { messageOf } from '../model/problem.ts';
import { initialDisplayState } from '../output/format/display-state.ts';
import { RunLog } from '../output/format/log.ts';

declare const ORDERS: string;

/** Not 0, because the Job must replace this pod. */
const HANDED_OVER = 143;
const LONGEST_RELEASE_MS = 2000;

const assignment = JSON.parse(ORDERS) as RunnerAssignment;
const { POD_NAME = '', JOB_UID = '' } = process.env;
const cluster = openCluster();
const down = new Set<string>();
let lock: Lock | undefined;
let stage: 'working' | 'told-to-go' | 'going' = 'working';

/**
 * After SIGTERM, exits so that another pod continues the run. It waits until no replica is down, because the next pod
 * would repeat a half-finished turn.
 */
function handOverIfDue(): void {
  if (stage !== 'told-to-go' || down.size > 0) return;
  stage = 'going';
  setTimeout(() => process.exit(HANDED_OVER), LONGEST_RELEASE_MS);
  void (lock?.release() ?? Promise.resolve()).finally(() => process.exit(HANDED_OVER));
}

function onEvent(event: RunEvent): void {
  if (event.type === 'down') down.add(event.replica);
  if (event.type === 'up') down.delete(event.replica);
  handOverIfDue();
}

async function main(): Promise<void> {
  const { id } = assignment.actor;
  const root = await cluster.get(CLUSTER_ROLES, { name: runnerName(id) });
  if (!root) return;
  const own = (lock = await awaitLead(cluster, assignment, POD_NAME, ownedBy(root)));
  const guarded = cluster.guarded(() => (stage === 'going' ? new Promise(() => {}) : own.guard()));
  await adopt(guarded, assignment, ownedBy(root));
  // The key has two parts, because some people can read the printed manifests, and others the Job's UID.
  await lead({
    assignment,
    cluster: guarded,
    lock: own,
    sealKey: assignment.secret + JOB_UID,
    onEvent,
    createLog: (proposal) => new RunLog(initialDisplayState(proposal, Date.now())),
  });
  await removeRunner(guarded, id);
}

process.on('SIGTERM', () => {
  if (stage === 'working') stage = 'told-to-go';
  handOverIfDue();
});

main().then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(messageOf(error));
    process.exit(1);
  },
);
