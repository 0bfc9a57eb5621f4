import { shellWord } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import { formatPath } from '../../model/json.ts';
import type { CustomObject } from '../../model/objects.ts';
import { notice, refusal, warning, type NextStep } from './catalog.ts';
import { describeSource, resourceRefOf, type Source } from './detect.ts';
import { stopHealingCommand, syncModeOf } from './gitops.ts';
import { guessEdits } from './guess.ts';
import { claimsOnlyNote, describeIntent, editsSet, NOTHING, type Intent, type Judgement } from './intent.ts';

/** What deploys an object, with what we could read of it. */
export interface Deployer {
  source: Source;
  /** The Application, Kustomization or HelmRelease. */
  syncer?: CustomObject;
  /** Why `syncer` is missing. */
  unreadable?: string;
  /** A Helm release's values, over its chart's. */
  values?: unknown;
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
    case 'manual':
      return [];
  }
}

function nextStep(intent: Intent, { source, values }: Deployer): NextStep {
  const wanted = describeIntent(intent);
  const otherwise = intent.changes.length > 0 ? 'fails' : 'may undo the pin and restart the pods';
  const who = describeSource(source);
  if (source.tool === 'kubectl') {
    return { why: `Put ${wanted} in the StatefulSet's manifest. Until then, kubectl apply ${otherwise}.` };
  }
  if (source.tool !== 'helm') {
    return { why: `Once this run has ended, commit ${wanted} to the source of ${who}. Only then let it sync again.` };
  }
  const flags = guessEdits(values, intent.changes).map(
    ({ path, value }) => `--set ${shellWord(`${formatPath(path)}=${value ?? 'null'}`)}`,
  );
  const hint = flags.length > 0 ? ` (by the look of them, ${flags.join(' ')})` : '';
  return { why: `Put ${wanted} in the values of ${who}${hint}. Until then, helm upgrade ${otherwise}.` };
}

/** For a StatefulSet that no operator owns. */
export function judgeSource(intent: Intent, deployer: Deployer | undefined): Judgement {
  if (!deployer || !editsSet(intent)) return NOTHING;
  const { source } = deployer;
  const next = nextStep(intent, deployer);
  const findings =
    source.tool === 'argo' || source.tool === 'flux'
      ? judgeSync(intent, deployer)
      : [notice('source-outdated', `${intent.set.metadata.name} is deployed by ${describeSource(source)}.`, next.why)];
  return { findings, next: [next] };
}
