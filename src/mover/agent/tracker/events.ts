/** A request that a disk has completed, in sectors. */
export interface Completion {
  /** `written` includes zeroing, and anything else that the kernel doesn't name. */
  kind: 'read' | 'written' | 'discarded';
  sector: number;
  sectors: number;
}

// block_rq_complete: 254,16 WS () 2048 + 8 [0]. A first F means a flush before the operation, unless it is the only letter.
const LINE = /^block_rq_complete: \d+,\d+ F?([A-Z])[A-Z]* \([^)]*\) (\d+) \+ (\d+) /;

/** Undefined for any other line, such as the one that says that events were lost. */
export function completionIn(line: string): Completion | undefined {
  const [, operation, sector, sectors] = LINE.exec(line) ?? [];
  if (!operation) return undefined;
  const kind = operation === 'R' ? 'read' : operation === 'D' ? 'discarded' : 'written';
  return { kind, sector: Number(sector), sectors: Number(sectors) };
}
