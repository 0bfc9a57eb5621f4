import { settingsFrom } from '../../../journal/settings.ts';
import type { Finding } from '../../../model/finding.ts';
import { withOverrides } from '../../plan/checks/all.ts';
import { accessFindings } from '../../preflight/permissions.ts';
import { proposedResult, type Session } from '../../session.ts';
import type { PlannedChange, WorkOrderTo } from '../../submission.ts';
import { describeOperationLeftovers, readOperationLeftovers, type OperationLeftovers } from './leftovers.ts';
import { reconstruct } from './reconstruct.ts';

/** In a namespace that is being deleted, no replica should be started again. */
export const remainsToRestore = (
  remains: OperationLeftovers,
  { isNamespaceGoing }: WorkOrderTo<'salvage'>,
): OperationLeftovers => (isNamespaceGoing ? { ...remains, set: undefined, pin: undefined } : remains);

export async function planSalvage(session: Session, order: WorkOrderTo<'salvage'>): Promise<PlannedChange> {
  const { basis } = order;
  const remains = await readOperationLeftovers({ ...basis, cluster: session.cluster });
  const sentences = describeOperationLeftovers(remains);
  if (basis.isSpoilt) sentences.unshift("The journal is corrupt and will be reset. You won't be able to roll back.");
  if (sentences.length === 0) return { result: proposedResult(basis, { outcome: 'unchanged' }) };

  const { plan } = reconstruct(basis, remainsToRestore(remains, order), settingsFrom(session.given));
  const rebound = plan.replicas.flatMap(({ volumes }) =>
    volumes.flatMap((each) => ('volume' in each ? `PVC ${each.claim} will be bound to PV ${each.volume}.` : [])),
  );
  const missing = order.isNamespaceGoing
    ? []
    : await accessFindings(session, basis.namespace, ['operate', ...(rebound.length > 0 ? (['swap'] as const) : [])]);
  const notice: Finding = { id: 'abandons', severity: 'info', message: [...rebound, ...sentences].join(' '), fix: '' };
  const result = proposedResult(basis, { findings: [...withOverrides(missing, session.given.accept ?? []), notice] });
  return { result, order: result.outcome === 'planned' ? order : undefined };
}
