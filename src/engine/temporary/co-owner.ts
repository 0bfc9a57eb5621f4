import { journalName } from '../../journal/names.ts';
import { readJournalMap } from '../../journal/store.ts';
import { CLAIMS } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Claim, Metadata } from '../../model/objects.ts';
import type { Run } from '../context/run.ts';

// The garbage collector doesn't delete an object that still has an owner. So while the journal is a second owner of the
// PVCs, they survive if an operator deletes a StatefulSet that has `whenDeleted: Delete`.

type Owners = NonNullable<Metadata['ownerReferences']>;

const isJournalOf = (run: Run, { kind, name }: Owners[number]): boolean =>
  kind === 'ConfigMap' && name === journalName(run.name);

async function changeOwners(run: Run, change: (owners: Owners) => Owners | undefined): Promise<void> {
  const patchOf = ({ metadata }: Claim): object | undefined => {
    const ownerReferences = change(metadata.ownerReferences ?? []);
    return ownerReferences && { metadata: { ownerReferences } };
  };
  const claims = (await run.cluster.list(CLAIMS, { namespace: run.namespace })).filter(patchOf);
  await inParallel(claims, REQUESTS_AT_ONCE, ({ metadata }) => run.update(CLAIMS, metadata, patchOf));
}

/** Only for PVCs that these StatefulSets own. Any other PVC would be deleted when the journal is. */
export async function ensureCoOwned(run: Run, setUids: string[]): Promise<void> {
  const { name, uid } = (await readJournalMap(run.cluster, run))?.metadata ?? {};
  if (!name || !uid) return;
  await changeOwners(run, (owners) =>
    owners.some((owner) => setUids.includes(owner.uid)) && !owners.some((owner) => isJournalOf(run, owner))
      ? [...owners, { apiVersion: 'v1', kind: 'ConfigMap', name, uid }]
      : undefined,
  );
}

/**
 * `goneUids` are the UIDs of deleted StatefulSets. The garbage collector may not have removed those ownerReferences
 * yet.
 */
export const ensureNotCoOwned = (run: Run, goneUids: string[] = []): Promise<void> =>
  changeOwners(run, (owners) =>
    owners.some((owner) => isJournalOf(run, owner))
      ? owners.filter((owner) => !isJournalOf(run, owner) && !goneUids.includes(owner.uid))
      : undefined,
  );
