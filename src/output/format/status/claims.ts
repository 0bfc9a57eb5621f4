import { count } from '../../../model/wording.ts';
import { isOfKind } from '../../../planning/plan/owners/claim-owner.ts';
import type { ClaimStatus, StatusReport } from '../../../status/report.ts';
import { paint } from '../colour.ts';
import { cell, columns, sizeCell, type Layout } from './cells.ts';

/** The owner as kubectl spells it, such as `deployment/web`, so that it can be pasted into a command. */
export function ownerCell({ owner }: ClaimStatus): string {
  if (owner) return cell(`${owner.kind.toLowerCase()}/${owner.name}`);
  return owner === null ? paint('yellow', '<none>') : paint('dim', '<unknown>');
}

/** The PVCs that no StatefulSet's row stands for, or with `wide` all of them. */
function listed({ claims = [] }: StatusReport, { detail }: Layout): ClaimStatus[] {
  if (detail === 'wide') return claims;
  return claims.filter(({ owner, temporary }) => !temporary && !isOfKind(owner ?? undefined, 'StatefulSet'));
}

export function claimLines(report: StatusReport, layout: Layout): string[] {
  const rows = listed(report, layout);
  if (rows.length === 0) return [];
  const isWide = layout.detail === 'wide';
  return columns<ClaimStatus>(
    [
      report.namespace === undefined && ['NAMESPACE', ({ namespace }) => cell(namespace)],
      ['PVC', ({ name }) => cell(name)],
      ['OWNER', ownerCell],
      ['CLASS', ({ storageClass }) => cell(storageClass)],
      ['SIZE', ({ phase, size }) => (phase === 'Bound' ? sizeCell(size) : paint('yellow', cell(phase.toLowerCase())))],
      isWide && ['PV', ({ volume }) => cell(volume)],
    ],
    rows,
    isWide ? Infinity : layout.width,
  );
}

/** For the last line of a list. */
export function unownedTally({ claims = [] }: StatusReport): string[] {
  const amount = claims.filter(({ owner }) => owner === null).length;
  return amount > 0 ? [`${count(amount, 'PVC')} with no owner`] : [];
}
