import { expectedDowntime, type Backlog } from './estimate.ts';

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

/** What a mover last said of itself. */
export interface MoverReport {
  phase: MoverPhase;
  /** Of the phase under way. */
  bytesDone: number;
  bytesTotal?: number;
  filesTotal?: number;
  bytesPerSecond?: number;
  phaseSeconds: number;
  /** The warm copy has caught up as far as it can. */
  caughtUp: boolean;
  /** The last request to catch up that it has met. */
  answered?: string;
  /** From here to `downtimeSeconds`: as of the last warm pass, and absent before the first has ended. */
  bytesBehind?: number;
  filesBehind?: number;
  /** Milliseconds since 1970, by the node's clock. */
  lastPassAt?: number;
  backlog?: Backlog;
  /** What the copy adds to a plain restart of the replica. */
  downtimeSeconds?: number;
  /** Set from the start of the final pass. */
  holdId?: string;
  verifiedBytes?: number;
  /** What an inspector saw on the new volume. `data` is bytes on a device that no signature explains. */
  found?: { kind: string; description: string };
  failure?: { cause: string; message: string };
}

/** Enough of a mover's log for `readReport`: every line of it stands alone. */
export const REPORT_TAIL_LINES = 5;

const LINE = /^mover ((?:\w+=\S* )*?)(?:message=(.*) )?end$/;

function readLine(line: string, verify: 'changed' | 'full'): MoverReport | undefined {
  const match = LINE.exec(line);
  if (!match) return undefined;
  const [, pairs = '', message = ''] = match;
  const fields = new Map([...pairs.matchAll(/(\w+)=(\S+)/g)].map(([, key, value]) => [key, value]));
  const phase = PHASES.find((known) => known === fields.get('phase'));
  if (!phase) return undefined;
  const amount = (key: string): number | undefined =>
    /^\d+$/.test(fields.get(key) ?? '') ? Number(fields.get(key)) : undefined;

  const passedAt = amount('passedAt');
  const backlog: Backlog | undefined =
    passedAt === undefined
      ? undefined
      : {
          behind: { bytes: amount('bytesBehind') ?? 0, files: amount('filesBehind') ?? 0 },
          whole: { bytes: amount('bytes') ?? 0, files: amount('files') ?? 0 },
          trustsCtime: fields.get('trust') === 'ctime',
          listSeconds: (amount('listMs') ?? 0) / 1000,
          copyRate: amount('copyRate') ?? 0,
          checkRate: amount('checkRate') ?? 0,
        };
  const printable = message.replace(/\p{Cc}/gu, '?');
  const found = fields.get('found');
  const bytesDone = amount('done') ?? 0;
  const elapsedMs = amount('ms');
  return {
    phase,
    bytesDone,
    bytesTotal: amount('total'),
    filesTotal: amount('entries'),
    bytesPerSecond: elapsedMs && bytesDone ? Math.round((bytesDone * 1000) / elapsedMs) : undefined,
    phaseSeconds: (elapsedMs ?? 0) / 1000,
    caughtUp: fields.get('caughtUp') === 'yes',
    answered: fields.get('answered'),
    bytesBehind: backlog?.behind.bytes,
    filesBehind: backlog?.behind.files,
    lastPassAt: passedAt === undefined ? undefined : passedAt * 1000,
    backlog,
    downtimeSeconds: backlog && expectedDowntime(backlog, verify),
    holdId: fields.get('hold'),
    verifiedBytes: amount('verified'),
    found: found === undefined ? undefined : { kind: found, description: printable },
    failure: phase === 'failed' ? { cause: fields.get('cause') ?? 'unknown', message: printable } : undefined,
  };
}

/** The latest report in a mover's log or termination message. Undefined if it has said nothing yet. */
export function readReport(log: string, verify: 'changed' | 'full' = 'changed'): MoverReport | undefined {
  for (const line of log.split('\n').reverse()) {
    const report = readLine(line, verify);
    if (report) return report;
  }
  return undefined;
}
