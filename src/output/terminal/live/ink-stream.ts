import { unpaint } from '../../format/colour.ts';
import { columnsOf, write, type Stream } from '../terminal.ts';

const SHOW_CURSOR = '\x1b[?25h';
const ENTER_WINDOW = '\x1b[?1049h';
const ERASE_DOWN = '\x1b[J';
/** From the top left corner, tmux would first copy the window into the scrollback. */
const ERASE_DOWN_FOR_GOOD = '\x1b[K\x1b[C\x1b[J\r';
const HOME = '\x1b[H';
const [WRAP_OFF, WRAP_ON] = ['\x1b[?7l', '\x1b[?7h'];

export const rowsOf = (stream: Stream): number => stream.rows || 24;

/** The stream as ink gets it: writing to it can't fail, and it honours `NO_COLOR`. */
export function inkStreamOf(stream: Stream, cursor: 'hidden' | 'own'): NodeJS.WriteStream {
  const surface = {
    isTTY: true,
    get columns(): number {
      return columnsOf(stream);
    },
    get rows(): number {
      return rowsOf(stream);
    },
    on: stream.on.bind(stream),
    off: stream.off.bind(stream),
    write(text: string, written?: () => void): boolean {
      // Ink shows a cursor that a frame has placed. Written alone, the sequence restores the cursor at the end.
      const frame = cursor === 'hidden' && text !== SHOW_CURSOR ? text.replaceAll(SHOW_CURSOR, '') : text;
      const dressed = (process.env.NO_COLOR ? unpaint(frame) : frame).replaceAll(ERASE_DOWN, ERASE_DOWN_FOR_GOOD);
      // The window may have shrunk already, with the signal still on its way. After a wrapped line, ink would miscount.
      write(stream, WRAP_OFF + dressed + WRAP_ON);
      if (text === ENTER_WINDOW) write(stream, HOME);
      written?.();
      return true;
    },
  };
  return surface as unknown as NodeJS.WriteStream;
}
