import type { Cluster } from '../../kube/cluster.ts';
import type { ClusterState } from '../../model/cluster-state.ts';
import { notice, refusal, warning, type Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { setKey } from '../../model/marks.ts';
import type { StatefulSet } from '../../model/objects.ts';
import { needsTurn, replacesVolume, volumesOf, type Plan, type VolumePlan } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { templatesOf } from '../../model/replicas.ts';
import { podsOf } from '../../model/rollout.ts';
import { readRelease } from '../inventory/helm.ts';
import { readDeployer, readOwner, refusalOf, type ReadOwner } from '../inventory/owners.ts';
import { pausedByOthersAmong, readDeployment, runningPodsOf, switchOf, type Pausable } from '../inventory/pausable.ts';
import { storageFieldsOf } from '../plan/owners/change.ts';
import { checkOperator, type Pause } from '../plan/owners/check-operator.ts';
import { checkPause } from '../plan/owners/check-pause.ts';
import { checkDeploy, checkSource } from '../plan/owners/check-source.ts';
import { describeWriter, checkWriter, operatorWriterOf } from '../plan/owners/check-writer.ts';
import { withRevertAdvice } from '../plan/owners/deploy-commands.ts';
import { describeSource, helmSourceOf, resourceRefOf } from '../plan/owners/detect.ts';
import { stopHealingCommand, syncModeOf } from '../plan/owners/gitops.ts';
import { editsSet, EMPTY_OWNER_REVIEW, type RunIntent, type OwnerReview } from '../plan/owners/intent.ts';
import { operatorNeedOf } from '../plan/owners/need.ts';
import { accepts } from '../plan/owners/next-step.ts';
import { isPausedByUs, pausePatch } from '../plan/owners/pause-mark.ts';
import { describeOwner, isPausedBySwitch } from '../plan/owners/resource.ts';

interface PauseRequest {
  target?: Pausable;
  findings: Finding[];
}

const cannotPause = (message: string, fix: string): PauseRequest => ({
  findings: [refusal('owner-pause', message, fix)],
});

/** Tries the pause as a dry run, which tests permissions and webhooks alike. */
async function tryPause(cluster: Cluster, { address, set }: RunIntent, target: Pausable): Promise<PauseRequest> {
  const { kind, object, pauseSwitch, label } = target;
  const patch = pausePatch(object, pauseSwitch, setKey(address.namespace, set.metadata.name));
  if (!patch) return { target, findings: [] };
  try {
    await cluster.patch(kind, object.metadata, patch, { dryRun: true });
  } catch (error) {
    return cannotPause(
      `${label} can't be paused: ${refusalOf(error)}`,
      `Pausing needs get and patch on ${kind.plural}.`,
    );
  }
  const { source, syncer } = (await readDeployer(cluster, object)) ?? {};
  if (!source || !syncer || syncModeOf(syncer, object) !== 'self-heal') return { target, findings: [] };
  const message = `${describeSource(source)} reverts changes to ${label} automatically, and may unpause it during the run.`;
  return {
    target,
    findings: [warning('owner-pause-undone', message, `Pause that too:\n${stopHealingCommand(address, syncer)}`)],
  };
}

const NAME_THE_DEPLOYMENT =
  "Instead of --pause-owner, name the operator's Deployment with --pause-deployment NAMESPACE/NAME.";

async function requestSwitch(cluster: Cluster, intent: RunIntent, owner: ReadOwner | undefined): Promise<PauseRequest> {
  if (!owner) {
    const writer = operatorWriterOf(intent.set);
    if (writer)
      return cannotPause(
        `${describeWriter(intent, writer)}. We can't find a field that pauses it.`,
        NAME_THE_DEPLOYMENT,
      );
    const message = `No operator owns ${intent.set.metadata.name}, so --pause-owner has nothing to pause.`;
    return { findings: [notice('owner-pause', message, '')] };
  }
  const target = switchOf(owner);
  const parent = target && owner.operator?.parentPause && resourceRefOf(target.object);
  if (parent && !isPausedBySwitch(owner)) {
    return cannotPause(
      `${parent.kind} ${parent.name} manages ${describeOwner(owner)}, and would unpause it.`,
      `Set ${owner.operator?.parentPause} to true in ${parent.kind} ${parent.name} for the run.`,
    );
  }
  if (target) return tryPause(cluster, intent, target);
  const noSwitch = owner.operator
    ? `${owner.operator.name} has no field that pauses it`
    : "we don't know which field pauses it";
  const why = owner.operator?.pause ? `it can't be read (${owner.unreadable})` : noSwitch;
  return cannotPause(`${describeOwner(owner)} can't be paused: ${why}.`, NAME_THE_DEPLOYMENT);
}

async function requestScale(cluster: Cluster, intent: RunIntent, key: string): Promise<PauseRequest> {
  try {
    const target = await readDeployment(cluster, key);
    if (!target)
      return cannotPause(`There is no Deployment ${key}.`, "Give the operator's Deployment as NAMESPACE/NAME.");
    await runningPodsOf(cluster, target.object);
    return await tryPause(cluster, intent, target);
  } catch (error) {
    return cannotPause(
      `Deployment ${key} can't be paused: ${refusalOf(error)}`,
      'Pausing needs get and patch on deployments, and list on pods, in its namespace.',
    );
  }
}

function pauseOf(requests: PauseRequest[], owner?: ReadOwner): Pause {
  const willPause = ({ target }: PauseRequest): boolean =>
    !target || !target.pauseSwitch.isOn(target.object) || isPausedByUs(target.object);
  if (requests.some(willPause)) return 'ours';
  return requests.length > 0 || (owner && isPausedBySwitch(owner)) ? 'theirs' : 'none';
}

async function inspectUnowned(cluster: Cluster, intent: RunIntent, requests: PauseRequest[]): Promise<OwnerReview> {
  // An operator copies its resource's labels to the StatefulSet, so Helm or Argo CD labels mean nothing if there is one.
  const writer = operatorWriterOf(intent.set);
  if (writer) return checkWriter(intent, writer, pauseOf(requests));
  if (intent.isFromManifest) return checkDeploy(intent, await readDeployer(cluster, intent.set));
  if (!editsSet(intent)) return EMPTY_OWNER_REVIEW;
  const helm = helmSourceOf(intent.set);
  const [deployer, release] = await Promise.all([
    readDeployer(cluster, intent.set),
    helm && readRelease(cluster, helm),
  ]);
  const review = checkSource(
    intent,
    deployer && { ...deployer, release: release === 'forbidden' ? undefined : release },
  );
  return intent.undoesManifest ? withRevertAdvice(review) : review;
}

function shrinksBelowSource(set: StatefulSet, volume: VolumePlan): boolean {
  const template = templatesOf(set).find(({ metadata }) => metadata?.name === volume.template);
  return (
    replacesVolume(volume) &&
    bytesOf(volume.to.size) < bytesOf(template ? storageFieldsOf(template).size : volume.from.size)
  );
}

/** What the StatefulSet's operator, Helm release or GitOps tool means for a plan. Changes nothing. */
export async function inspectOwners(
  cluster: Cluster,
  { address, set, pods }: ClusterState,
  plan: Plan,
  settings: Settings,
): Promise<OwnerReview> {
  const intent: RunIntent = {
    address,
    set,
    changes: plan.template?.claims ?? [],
    setChange: plan.template?.set,
    restartsOnNewSet: plan.template?.when === 'first' && plan.replicas.some(needsTurn),
    pin: plan.pin,
    isFromManifest: plan.command === 'apply',
    undoesManifest: plan.undoes?.command === 'apply',
    replacesVolumes: volumesOf(plan).some(replacesVolume),
    restarts: plan.replicas.some(needsTurn),
    shrinksClaims: volumesOf(plan).some((volume) => shrinksBelowSource(set, volume)),
  };
  const { pauseOwner, pauseDeployment } = settings;
  const matters = editsSet(intent) || intent.restarts || pauseOwner || pauseDeployment;
  const owner = matters ? await readOwner(cluster, set) : undefined;
  const hasOperator = owner ?? operatorWriterOf(set) ?? pauseDeployment;
  if (hasOperator && !accepts(settings, 'owner-needed'))
    intent.need = operatorNeedOf(owner?.operator, set, podsOf(set, pods));

  const requests: PauseRequest[] = [];
  if (pauseOwner) requests.push(await requestSwitch(cluster, intent, owner));
  if (pauseDeployment) requests.push(await requestScale(cluster, intent, pauseDeployment));

  const { findings, next } = owner
    ? checkOperator(intent, owner, pauseOf(requests, owner))
    : await inspectUnowned(cluster, intent, requests);
  const targets = requests.map(({ target }) => target);
  const ofPause = checkPause(intent, {
    pause: targets.some(Boolean) ? pauseOf(requests, owner) : 'none',
    deployment: pauseDeployment,
    pausedByOthers: pausedByOthersAmong([switchOf(owner), ...targets], setKey(address.namespace, set.metadata.name)),
  });
  return { findings: [...requests.flatMap((request) => request.findings), ...ofPause, ...findings], next };
}
