import { PHASES, type Phase } from '../../src/journal/phase.ts';
import { allRows, type Row } from './situations.ts';

const START = '<!-- Generated from decide.ts by npm run generate. -->';
const END = '<!-- End of the generated part. -->';

function arrowsFrom(phase: string, rows: Row[]): string[] {
  const entries = rows.flatMap(({ intent, move }) => ('enter' in move ? [{ intent, to: move.enter }] : []));
  return [...Map.groupBy(entries, ({ to }) => to)].map(([to, group]) => {
    const isOnlyBack = group.every(({ intent }) => intent !== 'forward');
    return `    ${phase} ${isOnlyBack ? '-. abort .->' : '-->'} ${to}`;
  });
}

function machineLines(): string[] {
  const byPhase = Map.groupBy(allRows(), ({ phase }) => phase);
  const stepsOf = (rows: Row[] = []): string =>
    [...new Set(rows.flatMap(({ move }) => ('do' in move ? `\`${move.do}\`` : [])))].join(', ');
  return [
    '```mermaid',
    'flowchart LR',
    ...[...byPhase].flatMap(([phase, rows]) => arrowsFrom(phase, rows)),
    '```',
    '',
    '<!-- prettier-ignore -->',
    '| Phase | The replica | Steps |',
    '| --- | --- | --- |',
    ...Object.entries(PHASES).map(
      ([phase, text]) => `| \`${phase}\` | ${text} | ${stepsOf(byPhase.get(phase as Phase))} |`,
    ),
  ];
}

/** The page, with the diagram and the table of phases as `decide` has them now. */
export function withMachine(page: string): string {
  const [before = '', rest = ''] = page.split(START);
  return [before + START, '', ...machineLines(), '', END + rest.slice(rest.indexOf(END) + END.length)].join('\n');
}
