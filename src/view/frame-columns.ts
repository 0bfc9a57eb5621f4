import type { Row } from './board.ts';
import { squeeze } from './table.ts';
import { widthOf } from './text.ts';

/** A column of width zero is left out. */
export interface Columns {
  name: number;
  node: number;
  zone: number;
  role: number;
}

/** The glyph, the step with its progress, and the downtime. */
const RESERVED = 5 + 38;
const GAP = 2;
const NARROWEST_NODE = 10;
/** Room for a lag, so that its changes move nothing. */
const LAG = ' +1023 KiB'.length;

/** From all rows, shown or not, so that the columns hold still. The zone goes first, then the node. */
export function columnsFor(rows: Row[], width: number): Columns {
  const widest = (heading: string, textOf: (row: Row) => string | undefined): number => {
    const most = rows.reduce((sofar, row) => Math.max(sofar, widthOf(textOf(row) ?? '')), 0);
    return most === 0 ? 0 : Math.max(heading.length, most);
  };
  const name = widest('REPLICA', ({ label }) => label);
  const node = widest('NODE', (row) => row.node);
  const move = widest('NODE', (row) => (row.destination ? `${row.node ?? '-'} → ${row.destination}` : row.node));
  const zone = widest('ZONE', (row) => row.zone);
  const roles = widest('ROLE', (row) => row.role?.role);
  const role = roles && roles + (rows.some((row) => row.role?.lag) ? LAG : 0);
  const room = Math.max(width - RESERVED - (role && role + GAP - 8), Math.floor(width / (role ? 5 : 3)));

  const whole = [
    { name, node: move, zone },
    { name, node: move, zone: 0 },
    { name, node, zone },
    { name, node, zone: 0 },
  ].find((columns) => Object.values(columns).reduce((sum, each) => sum + (each && each + GAP), 0) <= room);
  if (whole) return { ...whole, role };
  if (node === 0 || room < 2 * (NARROWEST_NODE + GAP))
    return { name: Math.min(name, room - GAP), node: 0, zone: 0, role };
  const [nameWidth = 0, nodeWidth = 0] = squeeze([name, node], room - 2 * GAP);
  return { name: nameWidth, node: nodeWidth, zone: 0, role };
}
