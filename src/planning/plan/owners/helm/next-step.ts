import type { RunResult } from '../../../../model/outcome.ts';
import type { NextStep } from '../next-step.ts';
import { valuesAdvice, type Upgrade } from './advice.ts';

export function upgradeStep(upgrade: Upgrade): NextStep {
  const { wanted, keys, upgrade: command } = valuesAdvice(upgrade);
  const fails = upgrade.changes.some(({ templates }) => templates.length > 0);
  const sentences = [
    `Put ${wanted} in the values of Helm release ${upgrade.release.name}.`,
    ...keys,
    `Until then, helm upgrade ${fails ? 'fails' : 'may undo the node affinity from --pin and restart the pods'}.`,
    ...(command ? [command.why] : []),
  ];
  return { why: sentences.join(' '), command: command?.command, upgrade };
}

/**
 * Merges the upgrades of one release. Each StatefulSet's own entry wins, because its entries for the others date from
 * before the run.
 */
function joined(last: Upgrade, all: Upgrade[]): Upgrade {
  const ownLast = [
    ...all.flatMap(({ changes }) => changes.slice(1)),
    ...all.flatMap(({ changes }) => changes.slice(0, 1)),
  ];
  return { ...last, changes: [...new Map(ownLast.map((change) => [change.statefulSet, change])).values()] };
}

/**
 * Keeps one upgrade step for each Helm release. The step goes to the release's last StatefulSet that the run has
 * changed or will change.
 */
export function withOneUpgradePerRelease(result: RunResult): RunResult {
  const upgrades = result.sets
    .filter(({ outcome }) => !result.failure || outcome !== 'planned')
    .flatMap(({ next }): NextStep[] => next)
    .flatMap(({ upgrade }) => upgrade ?? []);
  const replace = (step: NextStep): NextStep[] => {
    const { upgrade } = step;
    if (!upgrade) return [step];
    const { name, namespace } = upgrade.release;
    const ofRelease = upgrades.filter(({ release }) => release.name === name && release.namespace === namespace);
    return upgrade === ofRelease.at(-1) ? [upgradeStep(joined(upgrade, ofRelease))] : [];
  };
  return { ...result, sets: result.sets.map((set) => ({ ...set, next: set.next.flatMap(replace) })) };
}
