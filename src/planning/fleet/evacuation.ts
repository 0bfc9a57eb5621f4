import type { Journal } from '../../journal/record.ts';
import { byName, namesOf, type Topology } from '../../model/cluster-state.ts';
import { warning } from '../../model/finding.ts';
import type { Goal, NodeConstraints } from '../../model/goal.ts';
import { cordonHolders, EVACUATE_HOLDER, setKey } from '../../model/marks.ts';
import type { Claim } from '../../model/objects.ts';
import { claimNamesOf } from '../../model/pods.ts';
import { isStatefulSet, kindOf, type WorkloadKind } from '../../model/workload.ts';
import { readTopology } from '../inventory/topology.ts';
import { withOverrides } from '../plan/checks/all.ts';
import { primariesOn } from '../plan/placement/cordons.ts';
import { drainEffectOf } from '../plan/placement/displaced.ts';
import { needsEvacuationTest, displacedFindings, evacuatedNodes, strandedTest } from '../plan/placement/evacuation.ts';
import { withHostPathAffinity } from '../plan/placement/host-paths.ts';
import { checkWhere } from '../plan/placement/where.ts';
import { cordonRefusals } from '../preflight/steering.ts';
import { addressOf, type Session } from '../session.ts';
import type { Proposal } from '../submission.ts';
import { claimLeftOut, leftOutFindings, notIncluded } from './left-out.ts';
import { inFleetOrder, type Fleet, type OwnedClaim } from './members.ts';
import { FleetPlanner } from './planner.ts';

const NO_CAPACITY_IDS = ['no-destination', 'no-node', 'no-room'];

/**
 * The PVCs that a pod on the evacuated nodes mounts, or that no other node can mount. The second case leaves out
 * ephemeral volumes, because a drained pod's replacement gets new ones.
 */
function claimsOnNodes(claims: OwnedClaim[], topology: Topology, where: NodeConstraints): OwnedClaim[] {
  const nodes = new Set(namesOf(evacuatedNodes(where, topology.nodes)));
  const mounted = new Set(
    topology.pods
      .filter((pod) => nodes.has(pod.spec.nodeName ?? '') && drainEffectOf(pod) !== 'ignored')
      .flatMap((pod) => claimNamesOf(pod).map((name) => setKey(pod.metadata.namespace ?? '', name))),
  );
  const [isStranded, volumes] = [strandedTest(topology, where), byName(topology.volumes)];
  const isEphemeral = ({ metadata }: Claim): boolean => !!metadata.ownerReferences?.some(({ kind }) => kind === 'Pod');
  return claims.filter(
    ({ claim }) =>
      mounted.has(setKey(claim.metadata.namespace ?? '', claim.metadata.name)) ||
      (!isEphemeral(claim) && isStranded(volumes.get(claim.spec.volumeName ?? ''))),
  );
}

export async function planEvacuation(
  session: Session,
  goal: Goal & { where: NodeConstraints },
  fleet: Fleet,
  kinds: WorkloadKind[],
): Promise<Proposal> {
  const { cluster } = session;
  const topology = withHostPathAffinity(await readTopology(cluster), session.given.accept);
  checkWhere(goal.where, topology.nodes);
  const emptied = evacuatedNodes(goal.where, topology.nodes);
  const nodes = namesOf(emptied);
  const address = addressOf(session, cluster.namespace);
  // A workload with an unfinished evacuation may no longer have a pod on the nodes.
  const isUnfinished = ({ operation }: Journal): boolean => operation?.goal.command === 'evacuate';
  const sets = inFleetOrder(
    fleet.open.filter(isUnfinished),
    fleet.sets.filter(needsEvacuationTest(topology, goal.where)),
  );
  const leftOut = leftOutFindings([
    ...fleet.otherJournals.filter(isUnfinished).map((journal) => notIncluded(journal)),
    ...claimsOnNodes(fleet.otherClaims, topology, goal.where).map((each) => claimLeftOut(each, goal, address)),
  ]);

  const unpinned = sets.flatMap(({ namespace, name }) =>
    goal.pin && kindOf(name) === 'deployment' ? setKey(namespace, name) : [],
  );
  if (unpinned.length > 0) {
    const message = `--pin is only for StatefulSets, so these are moved without it: ${unpinned.join(', ')}.`;
    leftOut.push(warning('left-out', message, 'Put the node affinity in their manifests yourself.'));
  }

  const planner = new FleetPlanner(session, ({ name }) => (isStatefulSet(name) ? goal : { ...goal, pin: undefined }));
  const jobs = await planner.jobsFor(sets);
  // If capacity is the only problem, report what all the StatefulSets need together. After other errors this would only
  // repeat them.
  const refusals = jobs.flatMap(({ result }) => result.findings).filter(({ severity }) => severity === 'error');
  const displaced = refusals.every(({ id }) => NO_CAPACITY_IDS.includes(id))
    ? displacedFindings(planner.project(topology), goal.where, address, session.given.allowCopy ? kinds : [])
    : [];
  const uncordoned = namesOf(emptied.filter((node) => !node.spec?.unschedulable));
  const refused = session.isForReview ? [] : await cordonRefusals(cluster, uncordoned, EVACUATE_HOLDER);
  const findings = withOverrides(
    [...displaced, ...leftOut, ...refused, ...primariesOn(uncordoned, topology.pods)],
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
