import { updateWith } from '../../engine/context/updating.ts';
import { cordonPatch } from '../../engine/temporary/cordon.ts';
import type { SetRef } from '../../journal/lock.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { NODES } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Finding } from '../../model/finding.ts';
import type { Goal, Where } from '../../model/goal.ts';
import { CORDONED_BY, cordonHolders, EVACUATE_HOLDER, setKey } from '../../model/marks.ts';
import type { Node, StatefulSet } from '../../model/objects.ts';
import { namesOf } from '../../model/snapshot.ts';
import { readTopology } from '../inventory/topology.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { primariesOn } from '../plan/placement/cordons.ts';
import { concernTest, displacedFindings, drainReport, evacuatedNodes } from '../plan/placement/evacuation.ts';
import { withHostPathsTied } from '../plan/placement/host-paths.ts';
import { checkWhere } from '../plan/placement/where.ts';
import { cordonRefusals } from '../preflight/steering.ts';
import { addressOf, type Session } from '../session.ts';
import type { Evacuation, Proposal } from '../submission.ts';
import { FleetPlanner } from './planner.ts';

const WANT_OF_ROOM = ['no-destination', 'no-node', 'no-room'];

/** These cordons belong to no one StatefulSet, so no lock guards them. */
async function patchNodes(
  cluster: Cluster,
  names: string[],
  change: (node: Node) => object | undefined,
): Promise<void> {
  const update = updateWith(cluster);
  await inParallel(names, REQUESTS_AT_ONCE, (name) => update(NODES, { name }, change));
}

/** The cordon stays, and from now on it is the user's. */
const handOverPatch = (node: Node): object | undefined =>
  cordonHolders(node).includes(EVACUATE_HOLDER) ? { metadata: { annotations: { [CORDONED_BY]: null } } } : undefined;

export const cordonEvacuated = ({ cluster }: Session, { nodes }: Evacuation): Promise<void> =>
  patchNodes(cluster, nodes, (node) => cordonPatch(node, EVACUATE_HOLDER));

/** Resolves to what still keeps the nodes from being removed. */
export async function handOverEvacuated(session: Session, { nodes }: Evacuation): Promise<Finding[]> {
  const { cluster } = session;
  await patchNodes(cluster, nodes, handOverPatch);
  return drainReport(
    withHostPathsTied(await readTopology(cluster), session.given.accept),
    nodes,
    addressOf(session, cluster.namespace),
  );
}

export interface Candidates {
  sets: StatefulSet[];
  /** Those with an unfinished evacuation, which may have no pod on the nodes any more. */
  unfinished: SetRef[];
}

export async function evacuation(
  session: Session,
  goal: Goal & { where: Where },
  candidates: Candidates,
): Promise<Proposal> {
  const { cluster } = session;
  const topology = withHostPathsTied(await readTopology(cluster), session.given.accept);
  checkWhere(goal.where, topology.nodes);
  const emptied = evacuatedNodes(goal.where, topology.nodes);
  const nodes = namesOf(emptied);
  const affected = candidates.sets
    .filter(concernTest(topology, goal.where))
    .map(({ metadata: { namespace = '', name } }) => ({ namespace, name }));
  const sets = new Map([...candidates.unfinished, ...affected].map((set) => [setKey(set.namespace, set.name), set]));

  const planner = new FleetPlanner(session, goal);
  const jobs = await planner.jobsFor([...sets.values()]);
  // After a refusal for want of room, this adds up what all of them need. After any other, it would only repeat it.
  const refusals = jobs.flatMap(({ result }) => result.findings).filter(({ severity }) => severity === 'error');
  const displaced = refusals.every(({ id }) => WANT_OF_ROOM.includes(id))
    ? displacedFindings(planner.project(topology), goal.where, session.given.allowCopy ? 'allowed' : 'forbidden')
    : [];
  const uncordoned = namesOf(emptied.filter((node) => !node.spec?.unschedulable));
  const refused = session.isForReview ? [] : await cordonRefusals(cluster, uncordoned, EVACUATE_HOLDER);
  const findings = withOverrides(
    [...displaced, ...refused, ...primariesOn(uncordoned, topology.pods)],
    session.given.accept ?? [],
  );
  const isDue = emptied.some((node) => !node.spec?.unschedulable || handOverPatch(node));
  const message =
    nodes.length > 0
      ? `${nodes.join(', ')} will be cordoned, and stay so.`
      : 'No node matches, so there is nothing to empty.';
  if (isDue || nodes.length === 0) findings.push({ id: 'evacuated-nodes', severity: 'info', message, fix: '' });

  return { jobs, findings, evacuation: { nodes, isDue } };
}
