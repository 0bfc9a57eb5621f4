import { Text, useCursor, useInput } from 'ink';
import { useRef, useState, type ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import { clean, widthOf } from '../../format/text.ts';

interface Props {
  prompt: string;
  /** Ctrl-D answers nothing. */
  onAnswer(answer: string): void;
}

export function Question({ prompt, onAnswer }: Props): ReactElement {
  const [shown, show] = useState('');
  // Several keys can come between two renders.
  const typed = useRef('');
  const line = `${paint('bold', prompt)} ${shown}`;
  useCursor().setCursorPosition({ x: widthOf(line), y: 0 });

  useInput((input, key) => {
    if (key.ctrl && input === 'd') return onAnswer('');
    if (key.return) return onAnswer(typed.current);
    // What was typed ahead or pasted comes in one piece, with its Enter.
    const [text = '', rest] = key.ctrl || key.meta ? [] : input.split(/[\r\n]/);
    if (key.backspace || key.delete) typed.current = [...typed.current].slice(0, -1).join('');
    else typed.current = key.ctrl && ['u', 'w'].includes(input) ? '' : typed.current + clean(text);
    show(typed.current);
    if (rest !== undefined) onAnswer(typed.current);
  });
  return <Text wrap="truncate-start">{line}</Text>;
}
