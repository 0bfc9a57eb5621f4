import { Problem } from '../model/problem.ts';
import type { WorkloadKind } from '../model/workload.ts';
import type { Input } from './command.ts';

const SPELLINGS: [WorkloadKind, RegExp][] = [
  ['deployment', /^(deploy|deployments?)$/i],
  ['pvc', /^(pvcs?|persistentvolumeclaims?)$/i],
];

/** The kinds that a command on many workloads covers: StatefulSets, and those that `--include` names. */
export function includedKinds(input: Input): WorkloadKind[] {
  const words = input.texts('include').flatMap((text) => text.split(','));
  if (words.length > 0 && input.name !== undefined)
    throw new Problem('usage', "--include is for many workloads, so it can't be combined with NAME.");
  const unknown = words.find((word) => !SPELLINGS.some(([, spelling]) => spelling.test(word)));
  if (unknown !== undefined) {
    throw new Problem('usage', `--include doesn't take ${JSON.stringify(unknown)}.`, {
      fix: 'Give deployments, pvcs, or both: --include deployments,pvcs. StatefulSets are always included.',
    });
  }
  const named = SPELLINGS.filter(([, spelling]) => words.some((word) => spelling.test(word)));
  return ['statefulset', ...named.map(([kind]) => kind)];
}
