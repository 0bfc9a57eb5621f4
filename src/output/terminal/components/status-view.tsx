import { Box } from 'ink';
import { useMemo, type ReactElement } from 'react';
import type { StatusReport } from '../../../status/report.ts';
import { paint } from '../../format/colour.ts';
import type { Layout } from '../../format/status/cells.ts';
import { linesThatFit } from '../../format/status/screen.ts';
import type { Size } from './frame.tsx';
import { Lines } from './lines.tsx';

interface Props {
  report: StatusReport;
  detail: Layout['detail'];
  size: Size;
}

/** A report with no run to show, cut to the window. */
export function StatusView({ report, detail, size: { width, height } }: Props): ReactElement {
  // A thousand rows are slow to lay out.
  const { lines, isWhole } = useMemo(
    () => linesThatFit(report, { width, detail }, Math.max(1, height - 1)),
    [report, detail, width, height],
  );
  const watching = report.name === undefined ? 'watching' : 'watching until an operation ends';
  const footer = [watching, 'Ctrl-C prints it all', ...(isWhole ? [] : ['some rows hidden'])].join(' · ');
  return (
    <Box flexDirection="column" width={width}>
      <Lines lines={[...lines, paint('dim', footer)]} />
    </Box>
  );
}
