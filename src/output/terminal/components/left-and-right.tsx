import { Box, Text } from 'ink';
import type { ReactElement } from 'react';

/** A text at each end of a line. The left one is cut if they don't both fit. */
export function LeftAndRight({ left, right }: { left: string; right: string }): ReactElement {
  return (
    <Box justifyContent="space-between" columnGap={2} flexShrink={0} height={1}>
      <Text wrap="truncate">{left}</Text>
      <Box flexShrink={0}>
        <Text>{right}</Text>
      </Box>
    </Box>
  );
}
