import { pluginCommand } from '../../../model/command-line.ts';
import { bytesOf, formatSize } from '../../../model/quantity.ts';
import { count } from '../../../model/wording.ts';
import { nounOf } from '../../../model/workload.ts';
import type { StatusReport, SetStatus, VolumeStatus } from '../../../status/report.ts';
import { paint } from '../colour.ts';
import { commandLine, findingLines } from '../findings.ts';
import { clean, paragraphs, wrap } from '../text.ts';
import { cell, columns, SEVERITY_TONES, sourceOf, usageCell, type StatusColumn, type Layout } from './cells.ts';
import { claimLines, unownedTally } from './claims.ts';
import { downLines } from './down.ts';
import { sizingLines } from './sizing.ts';

const MOST_IN_FULL = 5;

const volumesOf = ({ replicas, kind }: SetStatus): VolumeStatus[] =>
  replicas.flatMap(({ state, volumes }) => (state === 'leftover' && kind === 'StatefulSet' ? [] : volumes));

const distinct = (values: (string | undefined)[]): string => cell([...new Set(values)].filter(Boolean).join(','));

/** The sizes of one replica's volumes: for each template, its size, or the range if replicas differ. */
function sizesOf(set: SetStatus): string {
  const byTemplate = Map.groupBy(volumesOf(set), ({ template }) => template);
  const byName = (set.namedClaims ?? []).flatMap(({ name }) => {
    const size = set.replicas.flatMap(({ volumes }) => volumes).find(({ template }) => template === name)?.size;
    return size ? formatSize(size) : [];
  });
  const ranges = set.templates.map((template) => {
    const sizes = (byTemplate.get(template.name) ?? []).flatMap(({ size }) => (size ? bytesOf(size) : []));
    const [least = bytesOf(template.size), ...rest] = sizes.sort((a, b) => Number(a - b));
    return [...new Set([least, rest.at(-1) ?? least])].map(formatSize).join('-');
  });
  return cell([...ranges, ...byName].join('+'));
}

function classesOf(set: SetStatus): string {
  const inUse = distinct(volumesOf(set).map(({ storageClass }) => storageClass));
  return inUse === '-' ? distinct(set.templates.map(({ storageClass }) => storageClass)) : inUse;
}

const fullest = (set: SetStatus): number | undefined =>
  volumesOf(set).reduce<number | undefined>(
    (most, { usage }) => (usage ? Math.max(most ?? 0, usage.percent) : most),
    undefined,
  );

export function findingsCell({ findings }: SetStatus, detail: Layout['detail']): string {
  const ids = [...new Set(findings.map(({ id }) => id))];
  const [worst] = findings;
  if (!worst) return paint('green', 'ok');
  const text = detail === 'wide' || ids.length === 1 ? ids.join(',') : `${worst.id},+${ids.length - 1}`;
  return paint(SEVERITY_TONES[worst.severity], text);
}

export const readyCell = ({ exists, ready, desired, kind }: SetStatus): string =>
  exists && kind === 'PersistentVolumeClaim' ? '-' : exists ? `${ready ?? '?'}/${desired}` : 'gone';

function summary(report: StatusReport): string {
  const { statefulSets: sets, namespace, selector } = report;
  const where = `${selector ? ` with ${selector}` : ''}${namespace === undefined ? '' : ` in namespace ${namespace}`}`;
  const tally = (['error', 'warning'] as const).flatMap((severity) => {
    const amount = sets.filter((set) => set.severity === severity).length;
    return amount === 0 ? [] : paint(SEVERITY_TONES[severity], `${amount} with ${severity}s`);
  });
  const counts = [...Map.groupBy(sets, ({ name }) => nounOf(name))].map(([noun, same]) => count(same.length, noun));
  const found = counts.join(', ') || 'No StatefulSets';
  return `${[clean(found + where), ...tally, ...unownedTally(report)].join(', ')}  ${sourceOf(report)}`;
}

/** The findings of the worst few StatefulSets, or with `wide` of all. */
function findingBlocks(
  { statefulSets, paths = [], connectionFlags }: StatusReport,
  { width, detail }: Layout,
): string[][] {
  const troubled = statefulSets
    // These have a table of their own.
    .map((set) => ({ ...set, findings: set.findings.filter(({ id }) => id !== 'disk-mostly-empty') }))
    .filter(({ findings }) => findings.length > 0);
  const rest = detail === 'wide' ? [] : troubled.splice(MOST_IN_FULL);
  const blocks = troubled.map(({ namespace, name, findings }) => [
    paint('bold', clean(`${namespace}/${name}`)),
    ...findingLines(findings, width),
  ]);
  const [next] = rest;
  if (!next) return blocks;
  const source = paths.flatMap((path) => ['-f', path]);
  const command = pluginCommand({ namespace: next.namespace, connectionFlags }, 'status', next.name, ...source);
  const more = `For the findings of ${count(rest.length, 'more StatefulSet')}, add -o wide, or ask for one:`;
  return [...blocks, [...wrap(more, width), commandLine('  ', command)]];
}

export function overviewLines(report: StatusReport, layout: Layout): string[] {
  const { width, detail } = layout;
  const sets = report.statefulSets;
  const wide: StatusColumn<SetStatus>[] = [
    ['ZONES', ({ replicas }) => distinct(replicas.flatMap((each) => each.pods ?? each).map(({ zone }) => zone))],
    ['NODES', ({ replicas }) => distinct(replicas.flatMap((each) => each.pods ?? each).map(({ node }) => node))],
  ];
  const rows = columns<SetStatus>(
    [
      report.namespace === undefined && ['NAMESPACE', ({ namespace }) => cell(namespace)],
      ['NAME', ({ name }) => cell(name)],
      ['READY', readyCell],
      ['CLASS', classesOf],
      ['SIZE', sizesOf],
      sets.some((set) => fullest(set) !== undefined) && [
        'USED',
        (set) => usageCell(fullest(set), width < 100 ? 0 : 10),
      ],
      ...(detail === 'wide' ? wide : []),
      ['FINDINGS', (set) => findingsCell(set, detail)],
    ],
    sets,
    detail === 'wide' ? Infinity : width,
  );
  const held = sets.flatMap(({ namespace, down = [] }) =>
    down
      .filter(({ broughtBackBy }) => broughtBackBy !== 'kubernetes')
      .map((each) => ({ ...each, name: `${namespace}/${each.name}` })),
  );
  return paragraphs(
    downLines(report, held, width),
    sets.length === 0 ? [] : rows,
    claimLines(report, layout),
    ...findingBlocks(report, layout),
    sizingLines(report, layout),
    wrap(summary(report), width).concat(findingLines(report.findings, width)),
  );
}
