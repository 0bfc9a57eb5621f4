// What a plan does first when an unfinished operation has left a replica in the middle of its turn.

import { formatDuration } from '../../model/duration.ts';
import type { OpenTurn, RunResult, SetResult } from '../../model/outcome.ts';
import { listOf } from '../../model/wording.ts';
import { nameIn } from './changes.ts';
import { field } from './fields.ts';

const ACTIONS: Record<OpenTurn['action'], Record<'down' | 'ready', string>> = {
  finish: { down: 'finish its turn, and start it', ready: 'check that it stays Ready, which finishes its turn' },
  repeat: { down: 'start it on the PVs that it had before, then repeat its turn', ready: 'repeat its turn' },
  'start-old': {
    down: 'start it on the PVs that it had before',
    ready: 'leave it running on the PVs that it had before',
  },
  'start-new': { down: 'let it start on its new PVs, which may have writes', ready: 'leave it running on its new PVs' },
  undo: { down: 'move it back to its old PVs or node', ready: 'move it back to its old PVs or node' },
};

export const openTurnText = ({ action, state }: OpenTurn): string =>
  ACTIONS[action][state === 'ready' ? 'ready' : 'down'];

export function openTurnFields(scope: RunResult['scope'], set: SetResult, now: number, width: number): string[] {
  const { openTurn } = set;
  const unusedCopies = (set.unusedCopies ?? []).map((name) => nameIn(scope, set, name));
  const deletes =
    unusedCopies.length > 0
      ? [`the unused copy of ${listOf(unusedCopies)} is deleted, if its original still exists`]
      : [];
  const copies = field('Copies', deletes, width);
  if (!openTurn) return copies;
  const { state, downSince } = openTurn;
  const replica = nameIn(scope, set, openTurn.replica);
  const since = downSince ? `, since ${downSince} (${formatDuration((now - Date.parse(downSince)) / 1000)})` : '';
  const held = state === 'held' ? ', held by the unfinished operation' : '';
  return [
    ...field('Down now', state === 'ready' ? [] : [replica + since + held], width),
    ...field('First', [`${replica}: ${openTurnText(openTurn)}`], width),
    ...copies,
  ];
}
