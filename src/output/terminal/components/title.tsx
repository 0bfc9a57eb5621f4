import type { ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import type { RunDisplayState } from '../../format/display-state.ts';
import { fitName, widthOf } from '../../format/text.ts';
import { LeftAndRight } from './left-and-right.tsx';

const NARROWEST_CHANGE = 14;

export function Title({ board, width }: { board: RunDisplayState; width: number }): ReactElement {
  const { command, subject, change, context } = board;
  const where = context && paint('dim', 'context: ') + fitName(context, Math.max(12, Math.floor(width / 4)));
  const what = paint('bold', `${command}  ${fitName(subject, width - widthOf(where) - command.length - 4)}`);
  const hasRoom = widthOf(what) + widthOf(where) + NARROWEST_CHANGE <= width;
  return <LeftAndRight left={hasRoom ? `${what}  ${change}` : what} right={where} />;
}
