import type { SetRef } from '../../journal/lock.ts';
import { namesOf } from '../../model/cluster-state.ts';
import type { Goal, NodeConstraints } from '../../model/goal.ts';
import { cordonHolders, EVACUATE_HOLDER, setKey } from '../../model/marks.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { readTopology } from '../inventory/topology.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { primariesOn } from '../plan/placement/cordons.ts';
import { needsEvacuationTest, displacedFindings, evacuatedNodes } from '../plan/placement/evacuation.ts';
import { withHostPathAffinity } from '../plan/placement/host-paths.ts';
import { checkWhere } from '../plan/placement/where.ts';
import { cordonRefusals } from '../preflight/steering.ts';
import { addressOf, type Session } from '../session.ts';
import type { Proposal } from '../submission.ts';
import { FleetPlanner } from './planner.ts';

const NO_CAPACITY_IDS = ['no-destination', 'no-node', 'no-room'];

export interface Candidates {
  sets: StatefulSet[];
  /** The StatefulSets with an unfinished evacuation, which may no longer have a pod on the nodes. */
  unfinished: SetRef[];
}

export async function planEvacuation(
  session: Session,
  goal: Goal & { where: NodeConstraints },
  candidates: Candidates,
): Promise<Proposal> {
  const { cluster } = session;
  const topology = withHostPathAffinity(await readTopology(cluster), session.given.accept);
  checkWhere(goal.where, topology.nodes);
  const emptied = evacuatedNodes(goal.where, topology.nodes);
  const nodes = namesOf(emptied);
  const affected = candidates.sets
    .filter(needsEvacuationTest(topology, goal.where))
    .map(({ metadata: { namespace = '', name } }) => ({ namespace, name }));
  const sets = new Map([...candidates.unfinished, ...affected].map((set) => [setKey(set.namespace, set.name), set]));

  const planner = new FleetPlanner(session, goal);
  const jobs = await planner.jobsFor([...sets.values()]);
  // If capacity is the only problem, report what all the StatefulSets need together. After other errors this would only
  // repeat them.
  const refusals = jobs.flatMap(({ result }) => result.findings).filter(({ severity }) => severity === 'error');
  const displaced = refusals.every(({ id }) => NO_CAPACITY_IDS.includes(id))
    ? displacedFindings(
        planner.project(topology),
        goal.where,
        addressOf(session, cluster.namespace),
        session.given.allowCopy ? 'allowed' : 'forbidden',
      )
    : [];
  const uncordoned = namesOf(emptied.filter((node) => !node.spec?.unschedulable));
  const refused = session.isForReview ? [] : await cordonRefusals(cluster, uncordoned, EVACUATE_HOLDER);
  const findings = withOverrides(
    [...displaced, ...refused, ...primariesOn(uncordoned, topology.pods)],
    session.given.accept ?? [],
  );
  const isDue = emptied.some((node) => !node.spec?.unschedulable || cordonHolders(node).includes(EVACUATE_HOLDER));
  const message =
    nodes.length > 0
      ? `${nodes.join(', ')} will be cordoned, and will stay cordoned afterwards.`
      : 'No node matches, so there is nothing to evacuate.';
  if (isDue || nodes.length === 0) findings.push({ id: 'evacuated-nodes', severity: 'info', message, fix: '' });

  return { jobs, findings, evacuation: { nodes, fromSelector: goal.where.fromSelector, isDue } };
}
