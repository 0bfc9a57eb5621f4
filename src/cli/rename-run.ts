import type { Cluster } from '../kube/cluster.ts';
import { readSet } from '../kube/read.ts';
import { isSameTarget, type RenameTarget } from '../model/rename.ts';
import { kindOf, workloadName } from '../model/workload.ts';
import { planRenameCommand } from '../planning/commands/rename/begin.ts';
import type { Input } from './command.ts';
import { conflict, matching } from './read-settings.ts';
import { runCommand } from './run-command.ts';
import { oneTarget } from './targets.ts';

const LABEL = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';

/** NEW without a kind has the kind of OLD, unless only a StatefulSet has that name. */
async function newTarget(
  cluster: Cluster,
  { newName }: Input,
  from: RenameTarget,
  namespace: string,
): Promise<RenameTarget> {
  if (!newName) return { namespace, name: from.name };
  const asTyped = { namespace, name: newName.name };
  if (newName.typed.includes('/')) return asTyped;
  const alike = { namespace, name: workloadName(kindOf(from.name), newName.name) };
  const [set, other] = await Promise.all([asTyped, alike].map((each) => readSet({ ...each, cluster })));
  return set && (!other || isSameTarget(alike, from)) && kindOf(from.name) !== 'pvc' ? asTyped : alike;
}

export function runRename(input: Input): Promise<number> {
  const given = input.text('to-namespace');
  const namespace = given && matching('to-namespace', given, LABEL, "a namespace's name");
  const pairs = input
    .texts('volume')
    .map((text) => matching('volume', text, `${LABEL}=${LABEL}`, 'OLD=NEW').split('='));
  if (input.name === undefined || (!input.newName && !namespace))
    throw conflict(
      'rename needs the old name, and a new name or --to-namespace.',
      'For example:\nkubectl sts-storage rename db orders',
    );
  const { name } = input;

  return runCommand(input, {
    command: 'rename',
    abilities: ['operate', 'swap', 'place'],
    async propose(session) {
      const from = await oneTarget(session.cluster, name);
      const to = await newTarget(session.cluster, input, from, namespace ?? from.namespace);
      if (isSameTarget(from, to)) throw conflict('The new name and namespace are the same as the old ones.');
      const volumeNames = Object.fromEntries(pairs) as Record<string, string>;
      return { jobs: [await planRenameCommand(session, from, to, volumeNames)], findings: [] };
    },
  });
}
