import type { SetRef } from '../journal/lock.ts';
import { readJournal } from '../journal/store.ts';
import type { Cluster } from '../kube/cluster.ts';
import { readSet } from '../kube/read.ts';
import { pluginCommand } from '../model/command-line.ts';
import { parseSelector } from '../model/selectors.ts';
import type { FleetQuery } from '../planning/fleet/members.ts';
import type { Input } from './command.ts';
import { notFound } from './find-set.ts';
import { includedKinds } from './include.ts';
import { conflict } from './read-settings.ts';

export const isFleet = (input: Input): boolean => input.has('selector') || input.has('all-namespaces');

/** Validates NAME, -l and -A before connecting to the cluster. */
export function requireTarget(command: string, input: Input): void {
  const selector = input.text('selector');
  if (selector !== undefined) parseSelector(selector);
  includedKinds(input);
  if (input.name !== undefined && isFleet(input))
    throw conflict('Select StatefulSets either by NAME or with -l and -A, not both.');
  if (input.name === undefined && !isFleet(input) && !['evacuate', 'apply'].includes(command)) {
    if (input.has('include')) throw conflict('--include needs -l or -A.');
    throw conflict(`${command} needs a StatefulSet's name.`, 'To list them:\nkubectl sts-storage status');
  }
  const ordinal = ['replica', 'order'].find((flag) => input.has(flag));
  if (ordinal && isFleet(input))
    throw conflict(`--${ordinal} is for one StatefulSet, so it can't be combined with -l or -A.`);
}

/** A deleted StatefulSet is still a valid target while its journal has an operation to finish. */
export async function oneTarget(cluster: Cluster, name: string): Promise<SetRef> {
  const ref = { namespace: cluster.namespace, name };
  if (await readSet({ ...ref, cluster })) return ref;
  const { operation, history } = (await readJournal(cluster, ref)).journal;
  if (operation ?? history.at(-1)?.plan.rename) return ref;
  const seeRemains = `It has been deleted. To see what it left behind, and how to clean that up:\n${pluginCommand(cluster, 'status', name)}`;
  throw await notFound(cluster, name, history.length > 0 ? seeRemains : undefined);
}

export function fleetQuery(cluster: Cluster, input: Input, purpose: FleetQuery['purpose']): FleetQuery {
  const selector = input.text('selector');
  return {
    namespace: input.has('all-namespaces') ? undefined : cluster.namespace,
    selector: selector === undefined ? [] : parseSelector(selector),
    kinds: includedKinds(input),
    purpose,
  };
}
