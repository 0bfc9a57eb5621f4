import { Box } from 'ink';
import type { ReactElement } from 'react';
import { formatDuration } from '../../../model/duration.ts';
import { roleText } from '../../../model/members.ts';
import { formatSpan } from '../../../model/time-estimate.ts';
import { placeText } from '../../format/changes.ts';
import { paint } from '../../format/colour.ts';
import { PHASE_WORDS } from '../../format/phase-progress.ts';
import { downSeconds, phaseMark } from '../../format/replica-columns.ts';
import type { ReplicaRow } from '../../format/row.ts';
import { timeOfDay } from '../../format/steps.ts';
import { clamp, wrap } from '../../format/text.ts';
import { LabelledLines, LABEL_COLUMNS } from './field.tsx';
import { Lines } from './lines.tsx';

const NO_BREAK = '\u00a0';

function downtimeText(row: ReplicaRow, now: number): string {
  const seconds = downSeconds(row, now);
  const parts = [
    seconds !== undefined && formatDuration(seconds) + (row.downSince === undefined ? '' : ' so far'),
    row.expectedDowntime && `promised ${formatSpan(row.expectedDowntime)}`,
    row.capSeconds !== undefined && `cap ${formatDuration(row.capSeconds)}`,
  ];
  return parts.filter(Boolean).join(', ');
}

interface Props {
  row: ReplicaRow;
  now: number;
  width: number;
  height: number;
}

/** The events get the lines that the rest leaves. */
export function ReplicaDetail({ row, now, width, height }: Props): ReactElement {
  const room = width - LABEL_COLUMNS;
  const volumes = Object.entries(row.volumes);
  const place = row.move ? `${placeText(row.move.from)} → ${placeText(row.move.to)}` : placeText(row);
  const phases = row.track.phases.map((phase, index) =>
    `${phaseMark(row, index)} ${PHASE_WORDS[phase] ?? phase}`.replaceAll(' ', NO_BREAK),
  );
  const fields = {
    Phases: phases.length > 0 ? wrap(phases.join('  '), room).map((line) => line.replaceAll(NO_BREAK, ' ')) : [],
    Downtime: [downtimeText(row, now)].filter(Boolean),
    Volumes: volumes.map(([claim, { change = '' }]) => `${claim}  ${change}`),
    Mover: volumes.flatMap(([claim, { moverSaid }]) => (moverSaid ? clamp(`${claim}  ${moverSaid}`, room, 3) : [])),
  };
  const title = wrap(`${paint('bold', row.label)}  ${place}${row.role ? `, ${roleText(row.role)}` : ''}`, width - 2);
  const left = height - title.length - Object.values(fields).flat().length;
  const events = row.events.flatMap(({ at, text }) => clamp(`${paint('dim', timeOfDay(at))} ${text}`, room, 2));
  return (
    <Box flexDirection="column" flexShrink={0} maxHeight={height} overflowY="hidden">
      <Lines indent={2} lines={title} />
      {Object.entries(fields).map(([label, lines]) => (
        <LabelledLines key={label} label={label} lines={lines} />
      ))}
      <LabelledLines label="Events" lines={left > 0 ? events.slice(-left) : []} />
    </Box>
  );
}
