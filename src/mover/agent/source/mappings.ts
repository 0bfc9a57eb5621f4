// Arithmetic on extents. Lists of them are sorted, and don't overlap.
import type { Extent } from '../system/extents.ts';
import { append, indexAfter, narrow, type Range } from '../system/ranges.ts';

/** The parts of the extents that lie in a range. */
export function within(extents: Extent[], [from, to]: Range): Extent[] {
  const parts: Extent[] = [];
  for (let index = indexAfter(extents, from); ; index++) {
    const extent = extents[index];
    if (!extent || extent[0] >= to) return parts;
    parts.push([Math.max(from, extent[0]), Math.min(to, extent[1]), extent[2]]);
  }
}

export const withinAll = (extents: Extent[], ranges: Range[]): Extent[] =>
  ranges.flatMap((range) => within(extents, range));

export function rangesOf(extents: Extent[]): Range[] {
  const ranges: Range[] = [];
  for (const [start, end] of extents) append(ranges, start, end);
  return ranges;
}

/** The parts of a file that are at the same place on the device in both lists. */
export const unmoved = (before: Extent[], after: Extent[]): Extent[] =>
  before.flatMap(([start, end, shift]) => within(after, [start, end]).filter((extent) => extent[2] === shift));

export const wholeBlocksOf = (extents: Extent[], blockBytes: number): Extent[] =>
  withinAll(extents, narrow(rangesOf(extents), blockBytes));
