import { renderToString } from 'ink';
import { paint } from '../../format/colour.ts';
import type { Recap } from '../../format/recap.ts';
import { clean, wrap } from '../../format/text.ts';
import { Question } from '../components/question.tsx';
import { RecapView } from '../components/recap-view.tsx';
import { printLines, textWidth, type Stream } from '../terminal.ts';
import { rowsOf } from './ink-stream.ts';
import { Screen } from './screen.tsx';

/** The blank line, the question, and the line that ink keeps below it. */
const QUESTION_LINES = 3;

/** Whether a text of so many rows is still in sight at the question. */
export const sharesWindow = (stream: Stream, rows: number): boolean => rows + QUESTION_LINES <= rowsOf(stream);

export function printRecap(stream: Stream, recap: Recap): void {
  const size = { width: textWidth(stream), height: rowsOf(stream) - QUESTION_LINES };
  const text = renderToString(<RecapView recap={recap} size={size} />, { columns: size.width });
  printLines(stream, ['', ...text.split('\n')]);
}

/** An abort answers ''. */
export async function askLive(stream: Stream, question: string, signal: AbortSignal): Promise<string> {
  if (signal.aborted) return '';
  const lines = question.split('\n').flatMap((line) => wrap(clean(line).trimEnd(), textWidth(stream) - 8));
  const prompt = lines.pop() ?? '';
  printLines(
    stream,
    lines.map((line) => paint('bold', line)),
  );
  const { promise, resolve } = Promise.withResolvers<string>();
  const giveUp = (): void => resolve('');
  signal.addEventListener('abort', giveUp);
  process.stdin.on('end', giveUp);
  const screen = new Screen(stream, {
    draw: () => <Question prompt={prompt} onAnswer={resolve} />,
    placement: () => 'inline',
    subject: () => promise,
    cursor: 'own',
  });
  const answer = await promise;
  signal.removeEventListener('abort', giveUp);
  process.stdin.off('end', giveUp);
  screen.close();
  printLines(stream, [`${paint('bold', prompt)} ${answer}`]);
  return answer.trim();
}
