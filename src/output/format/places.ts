import type { Location } from '../../model/plan.ts';
import { count } from '../../model/wording.ts';
import { paint } from './colour.ts';
import type { ReplicaRow } from './row.ts';
import { GAP, table } from './table.ts';
import { nameFitter, widthOf } from './text.ts';

const MOST_NAMES = 3;

const MOMENTS = {
  BEFORE: (row: ReplicaRow): Location => row.move?.from ?? row,
  NOW: (row: ReplicaRow): Location => row,
  AFTER: (row: ReplicaRow): Location => row.move?.to ?? row,
};

type Moment = keyof typeof MOMENTS;

const byName = (a = '', b = ''): number => a.localeCompare(b, 'en', { numeric: true });

export const nodeNamesOf = (rows: ReplicaRow[]): string[] =>
  rows.flatMap(({ node, move }) => [node ?? [], move?.from.node ?? [], move?.to.node ?? []].flat());

function namesText(rows: ReplicaRow[], mostNames: number): string {
  const names = rows.map(({ label }) => label).sort(byName);
  return names.length > mostNames ? count(names.length, 'replica') : names.join(', ') || paint('dim', '-');
}

const headings = (...words: string[]): string[] => words.map((word) => paint('dim', word.toUpperCase()));

/** A line for each node or zone, with its replicas. Nothing, if the first and the last moment would look the same. */
function byPlace(rows: ReplicaRow[], moments: Moment[], parts: (keyof Location)[], mostNames = MOST_NAMES): string[][] {
  const groups = moments.map((moment) =>
    Map.groupBy(
      rows.filter((row) => MOMENTS[moment](row).node !== undefined),
      (row) => parts.map((part) => MOMENTS[moment](row)[part] ?? '-').join('\t'),
    ),
  );
  const keys = [...new Set(groups.flatMap((group) => [...group.keys()]))].sort(byName);
  const lines = keys.map((key) => [
    ...key.split('\t'),
    ...groups.map((group) => namesText(group.get(key) ?? [], mostNames)),
  ]);
  return lines.some((line) => line[parts.length] !== line.at(-1)) ? [headings(...parts, ...moments), ...lines] : [];
}

/** A line for each replica that moves, with its nodes. */
function byReplica(rows: ReplicaRow[], moments: Moment[], width: number): string[][] {
  const moving = rows.filter(({ move }) => move);
  const labelWidth = Math.min(Math.floor(width / 3), Math.max(...moving.map(({ label }) => widthOf(label))));
  const shorten = nameFitter(nodeNamesOf(moving), Math.floor((width - labelWidth) / moments.length) - GAP);
  const shortLabel = nameFitter(
    moving.map(({ label }) => label),
    labelWidth,
  );
  return [
    headings('replica', ...moments),
    ...moving.map((row) => [
      shortLabel(row.label),
      ...moments.map((moment) => shorten(MOMENTS[moment](row).node ?? '-')),
    ]),
  ];
}

/**
 * A table of which replicas are on which node at these moments. Nothing, unless a replica moves. It takes the most
 * detailed layout that fits into `height` lines without cutting a list of replicas.
 */
export function placesLines(rows: ReplicaRow[], moments: Moment[], width: number, height: number): string[] {
  if (!rows.some(({ move }) => move)) return [];
  const hasZones = rows.some((row) => row.zone ?? row.move?.to.zone);
  const ifItFits = (cells: string[][]): string[][] =>
    table(cells, Infinity).every((line) => widthOf(line) <= width) ? cells : [];
  const layouts = [
    () => (hasZones ? ifItFits(byPlace(rows, moments, ['zone', 'node'])) : []),
    () => ifItFits(byPlace(rows, moments, ['node'])),
    () => byReplica(rows, moments, width),
    () => byPlace(rows, moments, ['node'], 0),
    () => (hasZones ? ifItFits(byPlace(rows, moments, ['zone'])) : []),
    () => (hasZones ? byPlace(rows, moments, ['zone'], 0) : []),
  ];
  const chosen = layouts
    .values()
    .map((layout) => layout())
    .find(({ length }) => length > 0 && length <= height);
  return table(chosen ?? [], width);
}
