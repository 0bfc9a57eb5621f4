import { settingsFrom } from '../../../journal/settings.ts';
import type { Finding } from '../../../model/finding.ts';
import { withOverrides } from '../../plan/checks/all.ts';
import { accessFindings } from '../../preflight/permissions.ts';
import { proposal, type Session } from '../../session.ts';
import type { Job, OrderTo } from '../../submission.ts';
import { reconstruct } from './reconstruct.ts';
import { describeRemains, readRemains, type Remains } from './remains.ts';

/** In a namespace that is being deleted, no replica should be started again. */
export const remainsToRestore = (remains: Remains, { isNamespaceGoing }: OrderTo<'salvage'>): Remains =>
  isNamespaceGoing ? { ...remains, set: undefined, pin: undefined } : remains;

export async function salvageJob(session: Session, order: OrderTo<'salvage'>): Promise<Job> {
  const { basis } = order;
  const remains = await readRemains({ ...basis, cluster: session.cluster });
  const sentences = describeRemains(remains);
  if (basis.isSpoilt) sentences.unshift("The journal is corrupt and will be reset. You won't be able to roll back.");
  if (sentences.length === 0) return { result: proposal(basis, { outcome: 'unchanged' }) };

  const { plan } = reconstruct(basis, remainsToRestore(remains, order), settingsFrom(session.given));
  const rebound = plan.replicas.flatMap(({ volumes }) =>
    volumes.flatMap((each) => ('volume' in each ? `PVC ${each.claim} will be bound to PV ${each.volume}.` : [])),
  );
  const missing = order.isNamespaceGoing
    ? []
    : await accessFindings(session, basis.namespace, ['operate', ...(rebound.length > 0 ? (['swap'] as const) : [])]);
  const notice: Finding = { id: 'abandons', severity: 'info', message: [...rebound, ...sentences].join(' '), fix: '' };
  const result = proposal(basis, { findings: [...withOverrides(missing, session.given.accept ?? []), notice] });
  return { result, order: result.outcome === 'planned' ? order : undefined };
}
