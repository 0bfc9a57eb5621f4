import { Box, Text } from 'ink';
import type { ReactElement } from 'react';

/** Lines that a view has laid out and painted. One that is too wide is cut. */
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
