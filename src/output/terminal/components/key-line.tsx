import type { ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import { widthOf } from '../../format/text.ts';
import { DOT } from './footer.tsx';
import { Lines } from './lines.tsx';

export type KeyHint = [key: string, effect: string];

/** In a narrow window the first hints are dropped, since the last one says how to quit. */
export function KeyLine({ keys, width }: { keys: KeyHint[]; width: number }): ReactElement {
  const hints = keys.map(([key, effect]) => `${key} ${paint('dim', effect)}`);
  const choices = hints.map((_, from) => hints.slice(from).join(DOT));
  return <Lines indent={2} lines={[choices.find((line) => widthOf(line) <= width - 2) ?? hints.at(-1) ?? '']} />;
}
