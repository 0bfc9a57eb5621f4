import fs from 'node:fs';

/** A file, and the lines of the work list that name it. ../scripts/entry.awk has their format. */
export interface WorkItem {
  lines: string[];
  names: string[];
  /** As it was listed. */
  size: number;
  sparse: boolean;
}

const unescaped = (path: string): string =>
  path.replace(/\\0([0-7]{3})/g, (_, octal: string) => String.fromCharCode(parseInt(octal, 8)));

export function readWorkList(file: string): WorkItem[] {
  const items = new Map<string, WorkItem>();
  for (const line of fs.readFileSync(file, 'latin1').split('\n').filter(Boolean)) {
    const [kind = '', size, group] = line.split(' ', 3);
    const name = unescaped(line.slice(line.indexOf(' .') + 1));
    const key = group && group !== '-' ? group : name;
    const item = items.get(key) ?? { lines: [], names: [], size: Number(size), sparse: kind.endsWith('h') };
    item.lines.push(line);
    item.names.push(name);
    items.set(key, item);
  }
  // A file's digest table is found by its first name, so the order must be the same in every pass.
  return [...items.values()].map((item) => ({ ...item, names: item.names.toSorted() }));
}
