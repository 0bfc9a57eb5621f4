import { Box } from 'ink';
import type { ReactElement } from 'react';
import { paint } from '../../format/colour.ts';
import { condensed, type Recap } from '../../format/recap.ts';
import { clamp } from '../../format/text.ts';
import { LabelledLines, LABEL_COLUMNS } from './field.tsx';
import type { Size } from './frame.tsx';
import { Lines } from './lines.tsx';

/** A plan in one window. The warnings share the lines that the facts leave. */
export function RecapView({ recap, size: { width, height } }: { recap: Recap; size: Size }): ReactElement {
  const facts = recap.facts.map(({ label, text, mostLines }) => ({
    label,
    lines: clamp(text, width - LABEL_COLUMNS, mostLines),
  }));
  const room = Math.max(1, height - 1 - facts.flatMap(({ lines }) => lines).length);
  const warnings = condensed(recap.warnings, room);
  const each = Math.floor(room / warnings.length);
  return (
    <Box flexDirection="column" width={width}>
      <Lines lines={[paint('bold', recap.title)]} />
      {facts.map((fact) => (
        <LabelledLines key={fact.label} {...fact} />
      ))}
      {warnings.map(({ id, message }, index) => (
        <Lines
          key={index}
          lines={clamp(`${paint('yellow', `[${id}]`)} ${message}`, width - 2, each).map(
            (line, number) => `${number === 0 ? paint('yellow', '▲') : ' '} ${line}`,
          )}
        />
      ))}
    </Box>
  );
}
