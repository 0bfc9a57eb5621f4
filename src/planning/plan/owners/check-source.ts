import { explainingAccept, notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import { valueAt } from '../../../model/json.ts';
import type { CustomObject } from '../../../model/objects.ts';
import { listOf } from '../../../model/wording.ts';
import { withChanges } from './change.ts';
import { argoCommand, deployStep } from './deploy-commands.ts';
import { describeSource, resourceRefOf, type Source } from './detect.ts';
import { stopHealingCommand, syncModeOf } from './gitops.ts';
import { upgradeFor, valuesAdvice, type Upgrade } from './helm/advice.ts';
import { upgradeStep } from './helm/next-step.ts';
import { rejectionBlocking } from './rejection.ts';
import { changesTowards, renderedAs, type Release } from './helm/release.ts';
import {
  claimsOnlyNote,
  describeIntent,
  editsSet,
  EMPTY_OWNER_REVIEW,
  type RunIntent,
  type OwnerReview,
} from './intent.ts';
import type { NextStep } from './next-step.ts';

/** What deploys an object, with what we could read of it. */
export interface Deployer {
  source: Source;
  /** The Application, Kustomization or HelmRelease. */
  syncer?: CustomObject;
  /** Why the Application, Kustomization or HelmRelease could not be read. */
  unreadable?: string;
  /** The Helm release, whether Flux or a user installed it. */
  release?: Release;
}

const replacesSet = ({ changes, setChange }: RunIntent): boolean => editsSet({ changes, setChange });

function checkSync(intent: RunIntent, { source, syncer, unreadable }: Deployer): Finding[] {
  const who = describeSource(source);
  const { name } = intent.set.metadata;
  if (!syncer) {
    const report = source.tool === 'argo' && source.evidence === 'hint' ? warning : refusal;
    const pause = source.tool === 'argo' ? 'its self-heal is off' : 'it is suspended';
    return [
      explainingAccept(
        report(
          'gitops-unverified',
          `${name} is marked as deployed by ${who}, and we can't tell whether that would undo the change: ${unreadable}.`,
          `${claimsOnlyNote(intent)}Make sure that ${pause}${report === refusal ? ', then add --accept gitops-unverified' : ''}.`,
        ),
      ),
    ];
  }
  const parent = resourceRefOf(syncer);
  const there = parent ? ` (${parent.kind} ${parent.name} generates it, and must allow that change)` : '';
  switch (syncModeOf(syncer, intent.set)) {
    case 'self-heal':
      return [
        refusal(
          'gitops-self-heal',
          `${who} reverts changes to ${name} automatically, and would put the old StatefulSet back.`,
          `${claimsOnlyNote(intent)}Pause it for the run${there}:\n${stopHealingCommand(intent.address, syncer)}`,
        ),
      ];
    case 'on-commit':
      return [
        warning(
          'gitops-sync',
          `${who} applies ${name} whenever its source changes.`,
          "Don't merge changes to its source until this run ends.",
        ),
      ];
    case 'if-missing':
      if (!replacesSet(intent)) return [];
      return [
        warning(
          'gitops-sync',
          `${who} leaves ${name} alone while it exists, but would create the old one while it is being replaced.`,
          `If that happens, resume tries again. To rule it out, pause it for the run${there}:\n${stopHealingCommand(intent.address, syncer)}`,
        ),
      ];
    case 'manual':
      return [];
  }
}

/**
 * `none` if the release already renders the wanted StatefulSet: after a rollback, or if its values were changed first.
 */
function upgradeOf(intent: RunIntent, release: Release | undefined): Upgrade | 'none' | 'unknown' {
  const rendered = release && renderedAs(release, intent.set);
  if (!rendered || intent.setChange) return 'unknown';
  const changes = changesTowards(rendered, withChanges(intent.set, intent.changes));
  if (!editsSet({ ...intent, changes })) return 'none';
  const own = { wanted: describeIntent({ ...intent, changes }), isPinned: intent.pin !== undefined };
  return upgradeFor(intent.address, release, rendered, changes, own);
}

function nextStep(intent: RunIntent, { source, release }: Deployer): NextStep | undefined {
  const otherwise = replacesSet(intent) ? 'fails' : 'may undo the node affinity from --pin and restart the pods';
  const [who, wanted] = [describeSource(source), describeIntent(intent)];
  if (source.tool === 'kubectl') {
    return { why: `Put ${wanted} in the StatefulSet's manifest. Until then, kubectl apply ${otherwise}.` };
  }
  const upgrade = upgradeOf(intent, release);
  if (source.tool !== 'helm') {
    const keys = typeof upgrade === 'object' ? valuesAdvice(upgrade).keys : [];
    const commit = `Once this run has ended, commit ${wanted} to the source of ${who}.`;
    return { why: [commit, ...keys, 'Only then let it sync again.'].join(' ') };
  }
  if (upgrade === 'unknown')
    return { why: `Put ${wanted} in the values of ${who}. Until then, helm upgrade ${otherwise}.` };
  return upgrade === 'none' ? undefined : upgradeStep(upgrade);
}

/** For a StatefulSet that no operator owns. */
export function checkSource(intent: RunIntent, deployer: Deployer | undefined): OwnerReview {
  if (!deployer || !editsSet(intent)) return EMPTY_OWNER_REVIEW;
  const { source } = deployer;
  const next = nextStep(intent, deployer);
  if (!next) return EMPTY_OWNER_REVIEW;
  const fix = next.upgrade
    ? `Afterwards its values need ${describeIntent(intent)}. The final summary and the status command will show how.`
    : next.why;
  const findings =
    source.tool === 'argo' || source.tool === 'flux'
      ? checkSync(intent, deployer)
      : [notice('source-outdated', `${intent.set.metadata.name} is deployed by ${describeSource(source)}.`, fix)];
  return { findings, next: [next] };
}

/** A sync succeeds as soon as the StatefulSet has been replaced, and puts its update strategy back. */
function checkEarlySync(intent: RunIntent, source: Source, syncer: CustomObject): Finding | undefined {
  // Argo CD doesn't sync a revision again once it has given up, even with self-heal.
  const retries =
    source.tool === 'argo'
      ? valueAt(syncer, ['status', 'operationState', 'phase']) === 'Running'
      : syncModeOf(syncer, intent.set) !== 'manual';
  if (!intent.restartsOnNewSet || !retries) return undefined;
  return warning(
    'gitops-sync',
    `${describeSource(source)} may sync as soon as ${intent.set.metadata.name} has been replaced. Kubernetes then restarts the pods in a normal rollout, without this plan's order, health checks or change window.`,
    `To rule that out, stop it first:\n${source.tool === 'argo' ? argoCommand(source, 'terminate-op') : stopHealingCommand(intent.address, syncer)}`,
  );
}

function checkSyncOfManifest(intent: RunIntent, deployer: Deployer): Finding[] {
  const { source, syncer } = deployer;
  if ((source.tool !== 'argo' && source.tool !== 'flux') || !editsSet(intent)) return [];
  const rejection = syncer && rejectionBlocking(syncer, intent.set);
  if (!rejection) {
    const commitFirst = 'Commit these manifests first, and run this again once their sync has failed. Otherwise:';
    return checkSync(intent, deployer).map((finding) =>
      finding.id === 'gitops-self-heal' ? { ...finding, fix: `${commitFirst} ${finding.fix}` } : finding,
    );
  }
  const message = `${describeSource(source)} has failed on the immutable fields of ${listOf(rejection.objects)}, so it won't put the old StatefulSet back.`;
  const fix = 'Make sure that these manifests come from its source, and merge nothing there until this run ends.';
  return [checkEarlySync(intent, source, syncer) ?? notice('gitops-sync', message, fix)];
}

/** For `apply`: the change comes from the StatefulSet's own manifest, so its source needs no edit. */
export const checkDeploy = (intent: RunIntent, deployer: Deployer | undefined): OwnerReview => ({
  findings: deployer ? checkSyncOfManifest(intent, deployer) : [],
  next: [deployStep(intent.address, deployer?.source)],
});
