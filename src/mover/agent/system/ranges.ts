/** Lists of ranges are sorted, and don't overlap. */
export type Range = [start: number, end: number];

export const bytesIn = (ranges: Range[]): number => ranges.reduce((sum, [start, end]) => sum + end - start, 0);

/** Adds a range that starts no earlier than the last one, and joins the two if they touch. */
export function append(ranges: Range[], start: number, end: number): void {
  const last = ranges.at(-1);
  if (last && start <= last[1]) last[1] = Math.max(last[1], end);
  else if (start < end) ranges.push([start, end]);
}

export function subtract(ranges: Range[], removed: Range[]): Range[] {
  const rest: Range[] = [];
  let index = 0;
  for (const [start, end] of ranges) {
    let from = start;
    for (let cut = removed[index]; cut && cut[0] < end; cut = removed[++index]) {
      append(rest, from, cut[0]);
      from = Math.max(from, cut[1]);
      if (cut[1] > end) break;
    }
    if (from < end) append(rest, from, end);
  }
  return rest;
}

export const intersect = (ranges: Range[], others: Range[]): Range[] => subtract(ranges, subtract(ranges, others));

/** Widens each range to multiples of `unit`, but not past `limit`. */
export function widen(ranges: Range[], unit: number, limit: number): Range[] {
  const wide: Range[] = [];
  for (const [start, end] of ranges) {
    append(wide, Math.floor(start / unit) * unit, Math.min(limit, Math.ceil(end / unit) * unit));
  }
  return wide;
}

/** Narrows each range to multiples of `unit`. */
export const narrow = (ranges: Range[], unit: number): Range[] =>
  ranges
    .map(([start, end]): Range => [Math.ceil(start / unit) * unit, Math.floor(end / unit) * unit])
    .filter(([start, end]) => start < end);

export function unite(ranges: Range[], others: Range[]): Range[] {
  const united: Range[] = [];
  for (const [start, end] of [...ranges, ...others].sort((a, b) => a[0] - b[0])) append(united, start, end);
  return united;
}

/** The position of the first range that ends after `offset`. */
export function indexAfter(ranges: [number, number, ...unknown[]][], offset: number): number {
  let [low, high] = [0, ranges.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((ranges[middle]?.[1] ?? 0) > offset) high = middle;
    else low = middle + 1;
  }
  return low;
}

export const includes = (ranges: Range[], offset: number): boolean =>
  (ranges[indexAfter(ranges, offset)]?.[0] ?? Infinity) <= offset;

/** The pieces of `unit` bytes that `matches` selects. */
export function select(ranges: Range[], unit: number, matches: (start: number, end: number) => boolean): Range[] {
  const selected: Range[] = [];
  for (const [first, last] of ranges) {
    for (let start = first; start < last; start += unit) {
      const end = Math.min(last, start + unit);
      if (matches(start, end)) append(selected, start, end);
    }
  }
  return selected;
}

/** Moves the ranges to the start of the buffer, one after the other. */
export function pack(buffer: Buffer, ranges: Range[]): Buffer {
  let length = 0;
  for (const [start, end] of ranges) {
    if (start !== length) buffer.copyWithin(length, start, end);
    length += end - start;
  }
  return buffer.subarray(0, length);
}
