import type { Finding } from '../../model/finding.ts';
import type { CustomObject } from '../../model/objects.ts';
import { notice, refusal, warning, type NextStep } from './catalog.ts';
import { withChanges } from './change.ts';
import { describeSource, resourceRefOf, type Source } from './detect.ts';
import { stopHealingCommand, syncModeOf } from './gitops.ts';
import { valuesAdvice, type ValuesAdvice } from './helm/advice.ts';
import { changesTowards, renderedAs, type Release } from './helm/release.ts';
import { claimsOnlyNote, describeIntent, editsSet, NOTHING, type Intent, type Judgement } from './intent.ts';

/** What deploys an object, with what we could read of it. */
export interface Deployer {
  source: Source;
  /** The Application, Kustomization or HelmRelease. */
  syncer?: CustomObject;
  /** Why `syncer` is missing. */
  unreadable?: string;
  /** Helm's record, whether Flux or a user ran it. */
  release?: Release;
}

function judgeSync(intent: Intent, { source, syncer, unreadable }: Deployer): Finding[] {
  const who = describeSource(source);
  const { name } = intent.set.metadata;
  if (!syncer) {
    const judge = source.tool === 'argo' && source.evidence === 'hint' ? warning : refusal;
    const pause = source.tool === 'argo' ? 'its self-heal is off' : 'it is suspended';
    return [
      judge(
        'gitops-unverified',
        `${name} is marked as deployed by ${who}, and we can't tell whether that would undo the change: ${unreadable}.`,
        `${claimsOnlyNote(intent)}Make sure that ${pause}${judge === refusal ? ', then add --accept gitops-unverified' : ''}.`,
      ),
    ];
  }
  const parent = resourceRefOf(syncer);
  const there = parent ? ` (${parent.kind} ${parent.name} makes it, and must allow that)` : '';
  switch (syncModeOf(syncer, intent.set)) {
    case 'self-heal':
      return [
        refusal(
          'gitops-self-heal',
          `${who} heals ${name} by itself, and would put the old StatefulSet back.`,
          `${claimsOnlyNote(intent)}Pause it for the run${there}:\n${stopHealingCommand(intent.address, syncer)}`,
        ),
      ];
    case 'on-commit':
      return [
        warning(
          'gitops-sync',
          `${who} applies ${name} whenever its source changes.`,
          'Merge nothing until this run ends.',
        ),
      ];
    case 'if-missing':
      if (intent.changes.length === 0) return [];
      return [
        warning(
          'gitops-sync',
          `${who} leaves ${name} alone while it exists, but would create the old one in the moment that it is replaced.`,
          `If that happens, resume tries again. To rule it out, pause it for the run${there}:\n${stopHealingCommand(intent.address, syncer)}`,
        ),
      ];
    case 'manual':
      return [];
  }
}

/** Nothing, if the release has what the StatefulSet is to have: as after a rollback, or when it was changed first. */
function releaseAdvice(intent: Intent, release: Release | undefined): (ValuesAdvice & { wanted: string }) | undefined {
  const rendered = release && renderedAs(release, intent.set);
  if (!rendered) return { wanted: describeIntent(intent), keys: [] };
  const changes = changesTowards(rendered, withChanges(intent.set, intent.changes));
  if (!editsSet({ ...intent, changes })) return undefined;
  const { keys, upgrade } = valuesAdvice(intent.address, release, rendered, changes);
  // The command would lack the pin.
  return { wanted: describeIntent({ ...intent, changes }), keys, upgrade: intent.pin ? undefined : upgrade };
}

function nextStep(intent: Intent, { source, release }: Deployer): NextStep | undefined {
  const otherwise = intent.changes.length > 0 ? 'fails' : 'may undo the pin and restart the pods';
  const who = describeSource(source);
  if (source.tool === 'kubectl') {
    const wanted = describeIntent(intent);
    return { why: `Put ${wanted} in the StatefulSet's manifest. Until then, kubectl apply ${otherwise}.` };
  }
  const advice = releaseAdvice(intent, release);
  if (source.tool !== 'helm') {
    const commit = `Once this run has ended, commit ${describeIntent(intent)} to the source of ${who}.`;
    return { why: [commit, ...(advice?.keys ?? []), 'Only then let it sync again.'].join(' ') };
  }
  if (!advice) return undefined;
  const { wanted, keys, upgrade } = advice;
  const sentences = [`Put ${wanted} in the values of ${who}.`, ...keys, `Until then, helm upgrade ${otherwise}.`];
  return { why: [...sentences, ...(upgrade ? [upgrade.why] : [])].join(' '), command: upgrade?.command };
}

/** For a StatefulSet that no operator owns. */
export function judgeSource(intent: Intent, deployer: Deployer | undefined): Judgement {
  if (!deployer || !editsSet(intent)) return NOTHING;
  const { source } = deployer;
  const next = nextStep(intent, deployer);
  if (!next) return NOTHING;
  const fix = next.command ? `Once this run has ended: ${next.why}\n${next.command}` : next.why;
  const findings =
    source.tool === 'argo' || source.tool === 'flux'
      ? judgeSync(intent, deployer)
      : [notice('source-outdated', `${intent.set.metadata.name} is deployed by ${describeSource(source)}.`, fix)];
  return { findings, next: [next] };
}
