import type { Backlog } from './copy-time.ts';

const PHASES = [
  'starting',
  'listing',
  'copying',
  'verifying',
  /** Between warm passes. */
  'resting',
  /** A receiver takes connections. */
  'listening',
  'done',
  'failed',
] as const;

export type MoverPhase = (typeof PHASES)[number];

/** A mover's latest status. */
export interface MoverReport {
  phase: MoverPhase;
  /** In the current phase. */
  bytesDone: number;
  bytesTotal?: number;
  filesTotal?: number;
  /** The part of `bytesTotal` that is compared block by block. */
  largeTotal?: number;
  bytesPerSecond?: number;
  phaseSeconds: number;
  /** The warm copy has caught up as far as it can. */
  caughtUp: boolean;
  /** The token of the last catch-up request that it has completed. */
  answered?: string;
  /** When the last warm pass ended, in milliseconds since 1970 by the node's clock. */
  lastPassAt?: number;
  backlog?: Backlog;
  /** Set from the start of the final pass. */
  holdId?: string;
  verifiedBytes?: number;
  /** What the final pass wrote to large files or a device. */
  writtenBytes?: number;
  /**
   * What an inspector found on the new volume. `data` means a device that has non-zero bytes but no known signature.
   */
  found?: { kind: string; description: string };
  failure?: { cause: string; message: string };
}

/** Enough of a mover's log for `readMoverReport`: every line of it stands alone. */
export const REPORT_TAIL_LINES = 5;

const LINE = /^mover ((?:\w+=\S* )*?)(?:message=(.*) )?end$/;

function backlogIn(fields: Map<string | undefined, string | undefined>, figure: (key: string) => number): Backlog {
  return {
    behind: { bytes: figure('bytesBehind'), files: figure('filesBehind'), large: figure('largeBehind') },
    busy: { bytes: figure('bytesBusy'), files: figure('filesBusy'), large: figure('largeBusy') },
    whole: { bytes: figure('bytes'), files: figure('files'), large: figure('largeBytes') },
    dataFiles: fields.has('dataFiles') ? figure('dataFiles') : undefined,
    writes: figure('writes'),
    trustsCtime: fields.get('trust') === 'ctime',
    copiesBlocks: fields.get('blocks') === 'yes',
    listSeconds: figure('listMs') / 1000,
    copyRate: figure('copyRate'),
    checkRate: figure('checkRate'),
    scanRate: figure('scanRate'),
    writeRate: figure('writeRate'),
  };
}

function readLine(line: string): MoverReport | undefined {
  const match = LINE.exec(line);
  if (!match) return undefined;
  const [, pairs = '', message = ''] = match;
  const fields = new Map([...pairs.matchAll(/(\w+)=(\S+)/g)].map(([, key, value]) => [key, value]));
  const phase = PHASES.find((known) => known === fields.get('phase'));
  if (!phase) return undefined;
  const amount = (key: string): number | undefined =>
    /^\d+$/.test(fields.get(key) ?? '') ? Number(fields.get(key)) : undefined;

  const passedAt = amount('passedAt');
  const printable = message.replace(/\p{Cc}/gu, '?');
  const found = fields.get('found');
  const bytesDone = amount('done') ?? 0;
  const elapsedMs = amount('ms');
  return {
    phase,
    bytesDone,
    bytesTotal: amount('total'),
    filesTotal: amount('entries'),
    largeTotal: amount('large'),
    bytesPerSecond: elapsedMs && bytesDone ? Math.round((bytesDone * 1000) / elapsedMs) : undefined,
    phaseSeconds: (elapsedMs ?? 0) / 1000,
    caughtUp: fields.get('caughtUp') === 'yes',
    answered: fields.get('answered'),
    lastPassAt: passedAt === undefined ? undefined : passedAt * 1000,
    backlog: passedAt === undefined ? undefined : backlogIn(fields, (key) => amount(key) ?? 0),
    holdId: fields.get('hold'),
    verifiedBytes: amount('verified'),
    writtenBytes: amount('wrote'),
    found: found === undefined ? undefined : { kind: found, description: printable },
    failure: phase === 'failed' ? { cause: fields.get('cause') ?? 'unknown', message: printable } : undefined,
  };
}

/** The latest report in a mover's log or termination message. Undefined if it has said nothing yet. */
export function readMoverReport(log: string): MoverReport | undefined {
  for (const line of log.split('\n').reverse()) {
    const report = readLine(line);
    if (report) return report;
  }
  return undefined;
}
