import { Box, Text } from 'ink';
import type { ReactElement } from 'react';

/** Lines that are already laid out and coloured. One that is too wide is cut. */
export function Lines({ lines, indent = 0 }: { lines: string[]; indent?: number }): ReactElement {
  return (
    <Box flexDirection="column" flexShrink={0} paddingLeft={indent}>
      {lines.map((line, index) => (
        <Text key={index} wrap="truncate">
          {line || ' '}
        </Text>
      ))}
    </Box>
  );
}
