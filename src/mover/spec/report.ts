import {
  boolean,
  enum as oneOf,
  number,
  object,
  optional,
  pipe,
  string,
  transform,
  type infer as Infer,
} from 'zod/mini';

/** Text from a pod may hold the name of any file. */
const text = pipe(
  string(),
  transform((value) => value.replace(/\p{Cc}/gu, '?')),
);

const amount = object({
  bytes: number(),
  files: number(),
  /** The part of `bytes` that is compared block by block. */
  large: number(),
});

/**
 * What a mover measured while the replica ran. Rates are bytes per second, with FILE_WEIGHT added for each file, and 0
 * until known.
 */
const backlog = object({
  /** What changed during the last pass. */
  behind: amount,
  /** `behind`, plus every file that has changed in any pass. */
  busy: amount,
  whole: amount,
  /** The number of entries in `whole` that aren't directories. */
  dataFiles: optional(number()),
  /** The bytes that the final pass can expect to write to large files. */
  writes: number(),
  /** Whether ctime shows which files changed. If not, the final pass reads everything. */
  trustsCtime: boolean(),
  listSeconds: number(),
  /** For copying and verifying small files. */
  fileRate: number(),
  /** For reading large files, and for writing them. */
  scanRate: number(),
  writeRate: number(),
});

const failure = object({
  cause: oneOf([
    ...(['tools', 'relabels', 'memory', 'scratch', 'unreachable', 'bytes', 'inodes', 'space'] as const),
    ...(['unreadable', 'owners', 'root', 'attributes', 'unsupported', 'mismatch', 'listing'] as const),
    // A new mover may well succeed after these.
    ...(['transfer', 'io', 'internal', 'stopped', 'ended'] as const),
  ]),
  message: text,
  amounts: optional(object({ needed: number(), room: number(), files: optional(number()) })),
});

const tracking = object({
  /** While it is `proving`, passes still read everything that has changed. */
  state: oneOf(['on', 'proving', 'off']),
  /** Why it isn't on. */
  reason: optional(text),
  /** How long the last pass took for large files, while it is on. */
  seconds: optional(number()),
});

const report = object({
  /** `resting` is between warm passes, and `listening` is a receiver that takes connections. */
  phase: oneOf(['starting', 'listing', 'copying', 'resting', 'listening', 'done', 'failed']),
  /** In the current phase. */
  bytesDone: number(),
  bytesTotal: optional(number()),
  filesTotal: optional(number()),
  /** The part of `bytesTotal` that is compared block by block. */
  largeTotal: optional(number()),
  bytesPerSecond: optional(number()),
  phaseSeconds: number(),
  /** The warm copy has caught up as far as it can. */
  caughtUp: boolean(),
  /** The token of the last catch-up request that it has completed. */
  answered: optional(string()),
  /** When the last warm pass ended, in milliseconds since 1970 by the node's clock. */
  lastPassAt: optional(number()),
  backlog: optional(backlog),
  /** Set if the pod has a tracker. */
  tracking: optional(tracking),
  /** Set from the start of the final pass. */
  holdId: optional(string()),
  verifiedBytes: optional(number()),
  /** What the final pass read from the old volume. */
  readBytes: optional(number()),
  /** What the final pass wrote to large files or a device. */
  writtenBytes: optional(number()),
  /** What an inspector found on the new volume. `data` is a device with non-zero bytes but no known signature. */
  found: optional(object({ kind: oneOf(['nothing', 'data', 'contents']), description: text })),
  failure: optional(failure),
});

/** A mover's latest status, which it writes to its log as one line of JSON. */
export type MoverReport = Infer<typeof report>;
export type MoverPhase = MoverReport['phase'];
export type MoverFailure = Infer<typeof failure>;
export type FailureCause = MoverFailure['cause'];
export type Backlog = Infer<typeof backlog>;
export type TrackingStatus = Infer<typeof tracking>;
export type Amount = Infer<typeof amount>;

/** Enough of a mover's log for `readMoverReport`: every line of it stands alone. */
export const REPORT_TAIL_LINES = 5;

function readLine(line: string): MoverReport | undefined {
  try {
    return report.parse(JSON.parse(line));
  } catch {
    return undefined;
  }
}

/** The latest report in a mover's log or termination message. Undefined if it has said nothing yet. */
export function readMoverReport(log: string): MoverReport | undefined {
  for (const line of log.split('\n').reverse()) {
    const found = readLine(line);
    if (found) return found;
  }
  return undefined;
}
