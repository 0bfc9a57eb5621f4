import type { ReplicaRow } from './row.ts';
import { busiestOf, keyOfRow } from './visible-rows.ts';

export interface Selection {
  /** Until the user picks a row, the selection follows the work. */
  key?: string;
  detail: 'open' | 'closed';
}

export type Gesture = 'up' | 'down' | 'toggle' | 'reset';

export const FOLLOWING: Selection = { detail: 'closed' };

export const selectedRow = (rows: ReplicaRow[], { key }: Selection): ReplicaRow | undefined =>
  rows.find((row) => keyOfRow(row) === key) ?? busiestOf(rows);

export function select(rows: ReplicaRow[], selection: Selection, gesture: Gesture): Selection {
  const current = selectedRow(rows, selection);
  if (!current || gesture === 'reset') return FOLLOWING;
  if (gesture === 'toggle') return { ...selection, detail: selection.detail === 'open' ? 'closed' : 'open' };
  const next = rows[rows.indexOf(current) + (gesture === 'up' ? -1 : 1)] ?? current;
  return { ...selection, key: keyOfRow(next) };
}
