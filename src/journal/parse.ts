import { pluginCommand } from '../model/command-line.ts';
import type { ConfigMap, KubeObject } from '../model/objects.ts';
import { volumesOf } from '../model/plan.ts';
import { Problem } from '../model/problem.ts';
import { describeTarget, isSameTarget } from '../model/rename.ts';
import { claimNameOf, podNameOf } from '../model/replicas.ts';
import { nameFromStored, nounOf } from '../model/workload.ts';
import { migrateFormat1 } from './format-1.ts';
import { migrateFormat2 } from './format-2.ts';
import { JOURNAL_KEY, journalName } from './names.ts';
import { unpack } from './packing.ts';
import { JOURNAL_VERSION, type Journal, type Operation } from './record.ts';
import { journalSchema } from './schema.ts';

export const isCorruption = (error: unknown): error is Problem =>
  error instanceof Problem && error.details.id === 'journal-corrupt';

/** Reads a journal as untrusted input: anyone who can edit a ConfigMap in its namespace may have written it. */
export function parseJournal(configMap: ConfigMap, connectionFlags: string[] = []): Journal {
  const { metadata } = configMap;
  const where = `The journal in ConfigMap ${metadata.namespace}/${metadata.name}`;
  const address = { namespace: metadata.namespace ?? '', connectionFlags };
  const abandon = pluginCommand(address, 'abandon', nameFromStored(metadata.name.slice(journalName('').length)));
  const corrupt = (why: string): Problem =>
    new Problem('refused', `${where} can't be used: ${why}.`, {
      id: 'journal-corrupt',
      fix: `Nothing was changed. Restore the ConfigMap's previous content, or abandon its operation:\n${abandon}`,
    });

  let stored: unknown;
  try {
    stored = unpack(configMap);
  } catch {
    throw corrupt(`${JOURNAL_KEY} is missing or isn't JSON`);
  }
  const version = (stored as { version?: unknown } | null)?.version;
  if (typeof version === 'number' && version > JOURNAL_VERSION) {
    throw new Problem('refused', `${where} has format ${version}; this release reads up to ${JOURNAL_VERSION}.`, {
      id: 'journal-newer',
      fix: 'Upgrade the plugin:\nkubectl krew upgrade sts-storage',
    });
  }
  if (version === 1) migrateFormat1(stored as Record<string, unknown>);
  if (version === 1 || version === 2) migrateFormat2(stored as Record<string, unknown>);
  else if (version !== JOURNAL_VERSION) throw corrupt('it has no known format version');

  const { error } = journalSchema.safeParse(stored);
  if (error) throw corrupt(`${error.issues[0]?.path.join('.')} is not valid`);
  const journal = stored as Journal;
  if (journal.namespace !== metadata.namespace || journalName(journal.name) !== metadata.name) {
    throw corrupt(`it describes ${journal.namespace}/${journal.name}`);
  }
  const operations = [journal.operation, journal.parked, ...journal.history].filter((each) => each !== undefined);
  const [foreignName] = [
    ...misnamed(journal.savedManifest, journal.namespace, journal.name),
    ...operations.flatMap((operation) => foreignNamesIn(operation, journal)),
  ];
  if (foreignName) throw corrupt(`it names ${foreignName}, which isn't part of this ${nounOf(journal.name)}`);
  return journal;
}

function misnamed(object: KubeObject | undefined, namespace: string, name: string): string[] {
  if (!object || (object.metadata.namespace === namespace && object.metadata.name === name)) return [];
  return [`${object.metadata.namespace}/${object.metadata.name}`];
}

function foreignNamesIn({ plan, replicas, template }: Operation, { namespace, name }: Journal): string[] {
  const foreignNames = [
    ...misnamed({ metadata: plan }, namespace, name),
    ...misnamed(template?.manifest, namespace, name),
  ];
  const ends = plan.rename ? [plan.rename.from, plan.rename.to] : [];
  if (!ends.some((end) => isSameTarget(end, { namespace, name }))) foreignNames.push(...ends.map(describeTarget));
  for (const replica of plan.replicas) {
    const record = replicas[replica.name];
    if (!record || replica.name !== podNameOf(name, replica.ordinal)) foreignNames.push(replica.name);
    for (const { claim, template } of replica.volumes) {
      // A PVC that is mounted by `claimName` can only be verified against the cluster, which the engine does.
      const isNamed = plan.namedClaims?.includes(claim);
      if (!isNamed && claim !== claimNameOf(template, name, replica.ordinal)) foreignNames.push(claim);
    }
    for (const [claim, swap] of Object.entries(record?.swaps ?? {})) {
      if (!replica.volumes.some((volume) => volume.claim === claim)) foreignNames.push(claim);
      foreignNames.push(...misnamed(swap.claim, namespace, claim));
    }
  }
  const claims = volumesOf(plan).map(({ claim }) => claim);
  foreignNames.push(...(plan.backups ?? []).map(({ claim }) => claim).filter((claim) => !claims.includes(claim)));
  return [...foreignNames, ...Object.keys(replicas).filter((pod) => !plan.replicas.some((each) => each.name === pod))];
}
