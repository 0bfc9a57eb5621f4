import { journalName } from '../../journal/names.ts';
import { readJournalMap } from '../../journal/store.ts';
import { CLAIMS } from '../../kube/kinds.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import type { Claim, Metadata } from '../../model/objects.ts';
import type { Run } from '../context/run.ts';

// The garbage collector leaves an object that has an owner left. So while the journal is a second owner of the claims,
// an operator that deletes the StatefulSet under `whenDeleted: Delete` takes no claim with it.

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

/** Only for claims that these StatefulSets own: any other would then go with the journal. */
export async function ensureCoOwned(run: Run, setUids: string[]): Promise<void> {
  const { name, uid } = (await readJournalMap(run.cluster, run))?.metadata ?? {};
  if (!name || !uid) return;
  await changeOwners(run, (owners) =>
    owners.some((owner) => setUids.includes(owner.uid)) && !owners.some((owner) => isJournalOf(run, owner))
      ? [...owners, { apiVersion: 'v1', kind: 'ConfigMap', name, uid }]
      : undefined,
  );
}

/** `goneUids` are of StatefulSets that were deleted. The collector may not have dropped those references yet. */
export const ensureNotCoOwned = (run: Run, goneUids: string[] = []): Promise<void> =>
  changeOwners(run, (owners) =>
    owners.some((owner) => isJournalOf(run, owner))
      ? owners.filter((owner) => !isJournalOf(run, owner) && !goneUids.includes(owner.uid))
      : undefined,
  );
