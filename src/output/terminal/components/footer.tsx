import type { ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import type { RunDisplayState } from '../../format/display-state.ts';
import { clockText } from '../../format/steps.ts';
import { LeftAndRight } from './left-and-right.tsx';

export const DOT = paint('dim', ' · ');

function setsDoneText({ rows, scope }: RunDisplayState): string {
  if (scope === 'one') return '';
  const work = rows.filter(({ step }) => step !== 'unchanged');
  const sets = [...Map.groupBy(work, ({ set }) => set).values()];
  return `${sets.filter((each) => each.every(({ step }) => step === 'done')).length} of ${sets.length} StatefulSets done`;
}

/** `notice` says that the run is stopping or paused. */
export function Footer({ board, notice, now }: { board: RunDisplayState; notice?: string; now: number }): ReactElement {
  const serving = Object.values(board.sets).flatMap((set) => set.serving ?? []);
  const ready = serving.reduce((sum, each) => sum + each.ready, 0);
  const total = serving.reduce((sum, each) => sum + each.total, 0);
  const health = total > 0 ? paint(ready < total ? 'yellow' : 'plain', `${ready} of ${total} serving`) : '';
  const kept = board.keepsVolumes ? paint('dim', 'old volumes are kept') : '';
  const parts = notice ? [health, paint('yellow', notice)] : [setsDoneText(board), health, kept];
  const elapsed = paint('dim', clockText((now - board.startedAt) / 1000));
  return <LeftAndRight left={`  ${parts.filter(Boolean).join(DOT)}`} right={elapsed} />;
}
