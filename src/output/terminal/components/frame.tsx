import { Box, Static, Text, useApp, useCursor, useInput, useWindowSize, type Key } from 'ink';
import { useImperativeHandle, type ReactElement, type ReactNode, type Ref } from 'react';

export interface Size {
  width: number;
  height: number;
}

export type FrameHandle = Pick<ReturnType<typeof useApp>, 'suspendTerminal'>;

interface Props {
  /** They go into the scrollback, above the frame, once each. */
  scrollback: string[];
  /** Absent where no key can be read. */
  onKey?(input: string, key: Key): void;
  /** `own`: the content places the cursor. */
  cursor: 'hidden' | 'own';
  ref: Ref<FrameHandle>;
  children(size: Size): ReactNode;
}

/**
 * Ink erases a frame from the cursor down if there is one, and otherwise by counting lines, which goes wrong when a
 * narrower window has wrapped them.
 */
function CursorAtTop(): null {
  useCursor().setCursorPosition({ x: 0, y: 0 });
  return null;
}

/** What every live screen is drawn in. */
export function Frame({ scrollback, onKey, cursor, ref, children }: Props): ReactElement {
  const { columns, rows } = useWindowSize();
  const app = useApp();
  useImperativeHandle(ref, () => app, [app]);
  useInput((input, key) => onKey?.(input, key), { isActive: onKey !== undefined });
  return (
    <>
      <Static items={scrollback}>{(line, index) => <Text key={index}>{line || ' '}</Text>}</Static>
      {cursor === 'hidden' && <CursorAtTop />}
      {/* The last column and the last row stay free: writing there makes some terminals scroll. */}
      <Box flexDirection="column">{children({ width: Math.max(1, columns - 1), height: Math.max(1, rows - 1) })}</Box>
    </>
  );
}
