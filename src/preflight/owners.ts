import type { Cluster } from '../cluster/cluster.ts';
import { readRelease } from '../inventory/helm.ts';
import { readDeployer, readOwner, refusalOf, type ReadOwner } from '../inventory/owners.ts';
import { readDeployment, runningPodsOf, switchOf, type Pausable } from '../inventory/pausable.ts';
import type { Finding } from '../model/finding.ts';
import type { Settings } from '../model/goal.ts';
import { setKey } from '../model/marks.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { notice, refusal, warning } from '../plan/owners/catalog.ts';
import { describeSource, helmSourceOf } from '../plan/owners/detect.ts';
import { stopHealingCommand, syncModeOf } from '../plan/owners/gitops.ts';
import { editsSet, NOTHING, type Intent, type Judgement } from '../plan/owners/intent.ts';
import { judgeOperator, type Pause } from '../plan/owners/judge-operator.ts';
import { judgeSource } from '../plan/owners/judge-source.ts';
import { describeWriter, judgeWriter, operatorWriterOf } from '../plan/owners/judge-writer.ts';
import { isPausedByUs, pausePatch } from '../plan/owners/pause-mark.ts';
import { describeOwner, isPausedBySwitch } from '../plan/owners/resource.ts';
import { replacesVolume, volumesOf, type Plan } from '../plan/plan.ts';

interface PauseRequest {
  target?: Pausable;
  findings: Finding[];
}

const cannotPause = (message: string, fix: string): PauseRequest => ({
  findings: [refusal('owner-pause', message, fix)],
});

/** Tries the pause as a dry run, which tests permissions and webhooks alike. */
async function tryPause(cluster: Cluster, { address, set }: Intent, target: Pausable): Promise<PauseRequest> {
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
  const message = `${describeSource(source)} heals ${label} by itself, and may unpause it during the run.`;
  return {
    target,
    findings: [warning('owner-pause-undone', message, `Pause that too:\n${stopHealingCommand(address, syncer)}`)],
  };
}

const NAME_THE_DEPLOYMENT =
  "In place of --pause-owner, name the operator's Deployment with --pause-deployment NAMESPACE/NAME.";

async function requestSwitch(cluster: Cluster, intent: Intent, owner: ReadOwner | undefined): Promise<PauseRequest> {
  if (!owner) {
    const writer = operatorWriterOf(intent.set);
    if (writer)
      return cannotPause(`${describeWriter(intent, writer)}. We can't find its pause switch.`, NAME_THE_DEPLOYMENT);
    const message = `No operator owns ${intent.set.metadata.name}, so --pause-owner has nothing to pause.`;
    return { findings: [notice('owner-pause', message, '')] };
  }
  const target = switchOf(owner);
  if (target) return tryPause(cluster, intent, target);
  const why = owner.operator ? `it can't be read (${owner.unreadable})` : "we don't know its pause switch";
  return cannotPause(`${describeOwner(owner)} can't be paused: ${why}.`, NAME_THE_DEPLOYMENT);
}

async function requestScale(cluster: Cluster, intent: Intent, key: string): Promise<PauseRequest> {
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

async function inspectUnowned(cluster: Cluster, intent: Intent, requests: PauseRequest[]): Promise<Judgement> {
  // Operators copy their resource's labels, so beside one the marks of Helm or Argo CD say nothing.
  const writer = operatorWriterOf(intent.set);
  if (writer) return judgeWriter(intent, writer, pauseOf(requests));
  if (!editsSet(intent)) return NOTHING;
  const helm = helmSourceOf(intent.set);
  const [deployer, release] = await Promise.all([
    readDeployer(cluster, intent.set),
    helm && readRelease(cluster, helm),
  ]);
  return judgeSource(intent, deployer && { ...deployer, release: release === 'forbidden' ? undefined : release });
}

/** What the StatefulSet's operator, Helm release or GitOps tool means for a plan. Changes nothing. */
export async function inspectOwners(
  cluster: Cluster,
  { address, set }: Snapshot,
  plan: Plan,
  settings: Settings,
): Promise<Judgement> {
  const intent: Intent = {
    address,
    set,
    changes: plan.template?.claims ?? [],
    pin: plan.pin,
    replacesVolumes: volumesOf(plan).some(replacesVolume),
  };
  const { pauseOwner, pauseDeployment } = settings;
  const matters = editsSet(intent) || intent.replacesVolumes || pauseOwner;
  const owner = matters ? await readOwner(cluster, set) : undefined;

  const requests: PauseRequest[] = [];
  if (pauseOwner) requests.push(await requestSwitch(cluster, intent, owner));
  if (pauseDeployment) requests.push(await requestScale(cluster, intent, pauseDeployment));

  const { findings, next } = owner
    ? judgeOperator(intent, owner, pauseOf(requests, owner))
    : await inspectUnowned(cluster, intent, requests);
  return { findings: [...requests.flatMap((request) => request.findings), ...findings], next };
}
