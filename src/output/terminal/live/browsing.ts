import type { Key } from 'ink';
import type { RunDisplayState } from '../../format/display-state.ts';
import { select, type Gesture, type Selection } from '../../format/selection.ts';
import type { KeyHint } from '../components/key-line.tsx';

// The keys that every view of a run has.

function gestureOf(input: string, key: Key): Gesture | undefined {
  if (key.upArrow || input === 'k') return 'up';
  if (key.downArrow || input === 'j') return 'down';
  if (key.return) return 'toggle';
  return key.escape ? 'reset' : undefined;
}

export function afterKey({ rows }: RunDisplayState, selection: Selection, input: string, key: Key): Selection {
  const gesture = gestureOf(input, key);
  return gesture ? select(rows, selection, gesture) : selection;
}

export function browsingKeys({ rows }: RunDisplayState, selection: Selection | undefined): KeyHint[] {
  if (!selection || rows.length === 0) return [];
  const detail: KeyHint = ['Enter', selection.detail === 'open' ? 'closes' : 'detail'];
  return rows.length > 1 ? [['↑↓', 'select'], detail] : [detail];
}
