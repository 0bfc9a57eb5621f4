import { explainingAccept, notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import { changedFields, grows, shrinks, withChanges } from './change.ts';
import { guessEdits } from './guess.ts';
import { claimsOnlyNote, describeIntent, editsSet, type RunIntent, type OwnerReview } from './intent.ts';
import type { NextStep } from './next-step.ts';
import {
  describeEdits,
  describeOwner,
  parentNote,
  patchCommand,
  compareResource,
  type Owner,
  type ResourceComparison,
} from './resource.ts';

/** Who pauses the operator: nobody, this operation (`ours`), or someone else (`theirs`), who must also unpause it. */
export type Pause = 'none' | 'ours' | 'theirs';

/** We can't compare node affinity with any operator's custom resource, so with --pin a match becomes `unknown`. */
export function compareWithIntent(
  intent: Pick<RunIntent, 'set' | 'changes' | 'pin'>,
  owner: Owner,
): ResourceComparison {
  const comparison = compareResource(owner, intent.set, intent.changes);
  return comparison.is === 'agreed' && intent.pin
    ? { is: 'unknown', why: "we don't compare node affinity" }
    : comparison;
}

/**
 * The edit that makes the custom resource match the StatefulSet. `why` starts in lower case and ends with a full stop.
 */
export function editStep(
  intent: Omit<RunIntent, 'replacesVolumes'>,
  owner: Owner,
  comparison: ResourceComparison,
): NextStep {
  const note = parentNote(owner);
  if (comparison.is === 'different') {
    const command = note ? undefined : patchCommand(intent.address, owner.ref, comparison.edits);
    return { why: `${describeEdits(comparison.edits)} in ${describeOwner(owner)}.${note}`, command };
  }
  const guesses = guessEdits(owner.resource?.spec, intent.changes, ['spec']);
  const hint = guesses.length > 0 ? ` (probably: ${describeEdits(guesses)})` : '';
  return { why: `put ${describeIntent(intent)} in ${describeOwner(owner)}${hint}.${note}` };
}

function checkImmutable(intent: RunIntent, owner: Owner): Finding | undefined {
  const { changes } = intent;
  const { name, forbids = [], workaround } = owner.operator ?? {};
  const changesClass = changes.flatMap(changedFields).some((field) => field !== 'size');
  const what =
    (forbids.includes('class') && changesClass && 'another StorageClass or access mode') ||
    (forbids.includes('shrink') && changes.some(shrinks) && 'a smaller size') ||
    (forbids.includes('grow') && changes.some(grows) && 'a larger size');
  if (!what) return undefined;
  return refusal(
    'owner-immutable',
    `The webhook of ${name} won't let ${describeOwner(owner)} take ${what}, so it would never match the new volumeClaimTemplate.`,
    claimsOnlyNote(intent) +
      (workaround ??
        "Move the data with the operator's own features, or change the custom resource first if you can bypass the webhook."),
  );
}

/** For an operator that will see the smaller PVCs before its resource has the change. */
function checkShrink({ shrinksClaims }: RunIntent, owner: Owner): Finding[] {
  if (!shrinksClaims || !owner.operator?.growsClaims) return [];
  const message = `${owner.operator.name} would grow the smaller PVCs again, to the size in ${describeOwner(owner)}.`;
  const fix =
    owner.operator.need === 'none'
      ? 'Pause the operator yourself, lower the size in the resource, and run this again.'
      : 'Keep the present size.';
  return [refusal('owner-active', `This would be undone: ${message}`, fix)];
}

const flagFor = ({ operator, resource }: Owner): string =>
  operator?.pause && resource ? '--pause-owner' : '--pause-deployment NAMESPACE/NAME';

/** For a run that leaves the StatefulSet as it is. */
function checkUnchangedSet(intent: RunIntent, owner: Owner, pause: Pause): Finding[] {
  if (pause === 'theirs') return [];
  const shrink = checkShrink(intent, owner);
  if (!intent.replacesVolumes || pause === 'ours' || intent.need || shrink.length > 0) return shrink;
  const who = describeOwner(owner);
  if (owner.operator?.makesClaimsFrom) {
    const message = `The operator of ${who} creates the PVCs itself, and would replace the new PVC with an empty one.`;
    return [refusal('owner-active', message, `Add ${flagFor(owner)}.`)];
  }
  const message = `The operator of ${who} keeps running, and may act on a stopped pod or a replaced PVC.`;
  return [warning('owner-watching', message, `To pause it, add ${flagFor(owner)}.`)];
}

function checkRunningOperator(intent: RunIntent, owner: Owner, comparison: ResourceComparison): Finding {
  const { operator } = owner;
  const owns = `${describeOwner(owner)} owns ${intent.set.metadata.name}`;
  const flag = flagFor(owner);
  const claimsOnly = claimsOnlyNote(intent);
  const selfGrows = operator?.growsClaims && intent.changes.some(grows);

  if (intent.pin) {
    return refusal(
      'owner-active',
      `${owns}, and its operator would undo the node affinity that --pin sets.`,
      `Add ${flag}, or leave out --pin.`,
    );
  }
  if (operator && (operator.onDifference !== 'waits' || (selfGrows && intent.replacesVolumes))) {
    const act = operator.onDifference === 'deletes-pods' ? 'can delete it and its pods' : 'replaces it by itself';
    return refusal(
      'owner-active',
      `${owns}, and ${operator.name} ${act} when their storage differs.`,
      `${claimsOnly}Add ${flag}, and don't edit the resource until it is paused.`,
    );
  }
  const { why, command } = editStep(intent, owner, comparison);
  switch (comparison.is) {
    case 'agreed':
      return notice(
        'owner-active',
        `${owns} and already has the change. Its operator will recreate the StatefulSet.`,
        '',
      );
    case 'different': {
      const growthNote = selfGrows ? ' The operator then expands the PVCs itself.' : '';
      return refusal(
        'owner-active',
        `${owns} and doesn't have the change, so its operator would undo it.`,
        `${claimsOnly}Add ${flag}, or first ${why}${growthNote}${command ? `\n${command}` : ''}`,
      );
    }
    case 'unknown':
      return explainingAccept(
        refusal(
          'owner-updated',
          `${owns}, and we can't tell whether it has the change: ${comparison.why}.`,
          `${claimsOnly}Add ${flag}. Or, if the operator leaves pods alone when its storage is edited, ` +
            `add --accept owner-updated after you ${why}`,
        ),
      );
  }
}

/** For a StatefulSet that an operator owns. */
export function checkOperator(intent: RunIntent, owner: Owner, pause: Pause): OwnerReview {
  const who = describeOwner(owner);
  if (!editsSet(intent)) return { findings: checkUnchangedSet(intent, owner, pause), next: [] };

  const comparison = compareWithIntent({ ...intent, set: withChanges(intent.set, intent.changes) }, owner);
  const immutable = comparison.is === 'agreed' ? undefined : checkImmutable(intent, owner);
  const findings = immutable ? [immutable] : [];
  if (pause === 'none') return { findings: [...findings, checkRunningOperator(intent, owner, comparison)], next: [] };
  if (pause === 'ours' && intent.need && comparison.is !== 'agreed') findings.push(...checkShrink(intent, owner));

  const { why, command } = editStep(intent, owner, comparison);
  if (pause === 'theirs') {
    const next: NextStep =
      comparison.is === 'agreed'
        ? { why: `${who} was paused before this run. Unpause it once the run has ended.` }
        : { why: `${who} was paused before this run. Before you unpause it, ${why}`, command };
    return { findings, next: [next] };
  }
  if (comparison.is !== 'agreed') {
    const message = `The operator of ${who} will stay paused until the resource has the change too.`;
    findings.push(warning('owner-paused', message, `Once it is paused, ${why}`));
  }
  return { findings, next: [] };
}
