import type { SetRef } from '../journal/lock.ts';
import { JOURNAL_SELECTOR } from '../journal/names.ts';
import { parseJournal } from '../journal/parse.ts';
import type { Journal } from '../journal/record.ts';
import { readJournal } from '../journal/store.ts';
import type { Cluster } from '../kube/cluster.ts';
import { CONFIGMAPS, STATEFULSETS } from '../kube/kinds.ts';
import { readSet } from '../kube/read.ts';
import { pluginCommand } from '../model/command-line.ts';
import { SET_LABEL, setKey } from '../model/marks.ts';
import type { StatefulSet } from '../model/objects.ts';
import { matchesRequirements, parseSelector } from '../model/selectors.ts';
import type { Input } from './command.ts';
import { notFound } from './find-set.ts';
import { conflict } from './read-settings.ts';

export const isFleet = (input: Input): boolean => input.has('selector') || input.has('all-namespaces');

/** Validates NAME, -l and -A before connecting to the cluster. */
export function requireTarget(command: string, input: Input): void {
  const selector = input.text('selector');
  if (selector !== undefined) parseSelector(selector);
  if (input.name !== undefined && isFleet(input))
    throw conflict('Select StatefulSets either by NAME or with -l and -A, not both.');
  if (input.name === undefined && !isFleet(input) && !['evacuate', 'apply'].includes(command)) {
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
  if (operation) return ref;
  const seeRemains = `It has been deleted. To see what it left behind, and how to clean that up:\n${pluginCommand(cluster, 'status', name)}`;
  throw await notFound(cluster, name, history.length > 0 ? seeRemains : undefined);
}

export interface Fleet {
  sets: StatefulSet[];
  /** The journals with an unfinished operation, those that were running first. */
  open: Journal[];
}

export const setRefOf = ({ metadata: { namespace = '', name } }: StatefulSet): SetRef => ({ namespace, name });

export async function readFleet(cluster: Cluster, input: Input): Promise<Fleet> {
  const namespace = input.has('all-namespaces') ? undefined : cluster.namespace;
  const selector = input.text('selector');
  const requirements = selector === undefined ? [] : parseSelector(selector);
  const [all, configMaps] = await Promise.all([
    cluster.list(STATEFULSETS, { namespace }),
    cluster.list(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR }),
  ]);
  const isPicked = (set: StatefulSet | undefined): boolean => matchesRequirements(requirements, set?.metadata.labels);
  const byKey = new Map(all.map((set) => [setKey(set.metadata.namespace ?? '', set.metadata.name), set]));
  const open = configMaps.flatMap((configMap) => {
    const { namespace: home = '', labels } = configMap.metadata;
    const set = byKey.get(setKey(home, labels?.[SET_LABEL] ?? ''));
    if (set && !isPicked(set)) return [];
    try {
      const journal = parseJournal(configMap);
      return journal.operation && isPicked(set ?? journal.savedManifest) ? [journal] : [];
    } catch (error) {
      // A corrupt journal whose StatefulSet is gone must not block the work on the other StatefulSets.
      if (set) throw error;
      return [];
    }
  });
  const isIdle = ({ operation }: Journal): number => Number(operation?.state !== 'running');
  return { sets: all.filter(isPicked), open: open.sort((a, b) => isIdle(a) - isIdle(b)) };
}

/** StatefulSets with an unfinished operation come first, since they may have a replica down. */
export function inFleetOrder(open: SetRef[], others: StatefulSet[]): SetRef[] {
  const refs = [...open, ...others.map(setRefOf)].map(({ namespace, name }) => ({ namespace, name }));
  return [...new Map(refs.map((ref) => [setKey(ref.namespace, ref.name), ref])).values()];
}
