import type { ReactElement } from 'react';
import type { RunBoard } from '../../format/board.ts';
import { paint } from '../../format/colour.ts';
import { fitName, widthOf } from '../../format/text.ts';
import { Spread } from './spread.tsx';

const NARROWEST_CHANGE = 14;

export function Title({ board, width }: { board: RunBoard; width: number }): ReactElement {
  const { command, subject, change, context } = board;
  const where = context && paint('dim', 'context: ') + fitName(context, Math.max(12, Math.floor(width / 4)));
  const what = paint('bold', `${command}  ${fitName(subject, width - widthOf(where) - command.length - 4)}`);
  const hasRoom = widthOf(what) + widthOf(where) + NARROWEST_CHANGE <= width;
  return <Spread left={hasRoom ? `${what}  ${change}` : what} right={where} />;
}
