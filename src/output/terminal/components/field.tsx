import { Box, Text } from 'ink';
import type { ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import { Lines } from './lines.tsx';

export const LABEL_COLUMNS = 13;

/** A label with its lines beside it. Nothing, if there are none. */
export function LabelledLines({ label, lines }: { label: string; lines: string[] }): ReactElement | null {
  if (lines.length === 0) return null;
  return (
    <Box flexShrink={0}>
      <Box width={LABEL_COLUMNS} paddingLeft={2} flexShrink={0}>
        <Text>{paint('dim', label)}</Text>
      </Box>
      <Box flexDirection="column" flexGrow={1} flexBasis={0}>
        <Lines lines={lines} />
      </Box>
    </Box>
  );
}
