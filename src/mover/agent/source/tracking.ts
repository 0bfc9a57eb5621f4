// Decides which blocks a pass may skip. docs/development/write-tracking.md explains why that is safe.
import { randomInt } from 'node:crypto';
import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import type { TrackingStatus } from '../../spec/report.ts';
import { shownPath } from '../failure.ts';
import type { Mapping } from '../messages.ts';
import type { Extent } from '../system/extents.ts';
import type { Range } from '../system/ranges.ts';
import { BLOCK_DEVICE, filesystemDeviceIn, filesystemOf, statOf } from '../system/stat.ts';
import { closing } from '../system/tree.ts';
import { TrackerClient } from '../tracker/client.ts';
import { Untrackable, type TraceRequest } from '../tracker/messages.ts';
import type { Opened } from './large-tasks.ts';
import { unmoved, wholeBlocksOf, withinAll } from './mappings.ts';
import type { Pass } from './pass.ts';
import { WriteLog } from './write-log.ts';

/** After this many traces in a row that were lost before they were of any use, no more are started. */
const MOST_LOST_TRACES = 3;

function deviceOf({ paths, isBlock }: AgentConfig): TraceRequest {
  using volume = closing(fs.openSync(paths.source, 'r'));
  const { type, device, version } = statOf(volume.fd);
  if (isBlock && type !== BLOCK_DEVICE) throw new Untrackable('the volume is not a block device');
  const filesystem = isBlock ? undefined : filesystemOf(paths.source);
  if (!isBlock && filesystem !== 'ext4' && filesystem !== 'xfs')
    throw new Untrackable('its filesystem is not ext4 or XFS');
  return { device: isBlock ? device : filesystemDeviceIn(version), filesystem };
}

/** One trace, from its start until anything makes it doubtful. */
interface Trace {
  /** Random, because a receiver keeps the mappings of a source pod that has been replaced. */
  id: number;
  client: TrackerClient;
  log: WriteLog;
  /** The passes that have read all that had changed. The first only records where the data is. */
  fullPasses: number;
  /** How long the latest pass took for large files, if it was like a final pass. */
  seconds?: number;
}

export class WriteTracking {
  readonly #config: AgentConfig;
  #trace?: Trace;
  #lostInARow = 0;
  #reason = 'no pass was made while the replica ran';
  #hasGivenUp = false;
  /** A pass has read everything, and each block that it found changed had been marked. */
  #isProven = false;
  /** Until a pass has found a changed block, that proof says little, so warm passes go on repeating it. */
  #hasSeenChange = false;
  /** Blocks that this pass found changed, although they were not marked when it began. */
  #surprises: { path?: string; mapping: Mapping }[] = [];
  /** Whether the current pass skips blocks. */
  skips = false;

  constructor(config: AgentConfig) {
    this.#config = config;
    this.#hasGivenUp = !config.paths.tracker;
  }

  get isTracing(): boolean {
    return this.#trace !== undefined;
  }

  /** About as much as a pass that skips blocks will read. */
  get markedBytes(): number {
    return this.#trace?.log.latestBytes ?? 0;
  }

  get status(): TrackingStatus | undefined {
    if (!this.#config.paths.tracker) return undefined;
    const seconds = this.#trace?.seconds;
    if (seconds !== undefined) return { state: 'on', seconds };
    return { state: this.#hasGivenUp ? 'off' : 'proving', reason: this.#reason };
  }

  #drop(error: unknown): void {
    this.#trace?.client.close();
    [this.#trace, this.skips] = [undefined, false];
    this.#reason = (error as Error).message.slice(0, 300);
    if (error instanceof Untrackable || ++this.#lostInARow >= MOST_LOST_TRACES) this.#hasGivenUp = true;
  }

  /** Begins a warm pass. True if it has started a new trace, for which every large file has to be read again. */
  async ensureTrace(pass: Pass): Promise<boolean> {
    if (this.#trace || this.#hasGivenUp) return false;
    const client = new TrackerClient(this.#config.paths.tracker ?? '');
    try {
      const { granuleBytes, granules } = await pass.unlessStopped(client.start(deviceOf(this.#config)));
      this.#trace = { id: randomInt(1, 2 ** 47), client, log: new WriteLog(granuleBytes, granules), fullPasses: 0 };
      this.#reason = 'it has not been checked against a full read yet';
      return true;
    } catch (error) {
      client.close();
      this.#drop(error);
      pass.signal.throwIfAborted();
      return false;
    }
  }

  /** Flushes the old volume, and learns of every write that has completed. It must come after the listing. */
  async collect(pass: Pass): Promise<void> {
    const trace = this.#trace;
    if (!trace) return;
    await pass.unlessStopped(pass.streams.run('flushSource', undefined));
    try {
      if (trace.log.isFull) throw new Error('the trace has lasted too many passes');
      trace.log.add(await trace.client.collect());
      const isTrusted = this.#isProven && trace.fullPasses > 0 && this.#surprises.length === 0;
      this.skips = isTrusted && (this.#hasSeenChange || !pass.streams.state.isWarm);
    } catch (error) {
      this.#drop(error);
    }
  }

  /** These extents, as of the latest collection. */
  mappingOf(extents: Extent[]): Mapping {
    return { trace: this.#trace?.id ?? 0, generation: this.#trace?.log.generation ?? 0, extents };
  }

  /** The whole blocks that are where they were, and that no write has completed to since. */
  unchangedIn(earlier: Mapping | undefined, now: Extent[]): Extent[] {
    if (!earlier || earlier.trace !== this.#trace?.id) return [];
    const unwritten = this.#trace.log.notWrittenSince(
      earlier.generation,
      unmoved(earlier.extents, now),
      this.#config.blockBytes,
    );
    return wholeBlocksOf(unwritten, this.#config.blockBytes);
  }

  /** Checks the trace against blocks that a read has found to differ. `unchanged` is what `unchangedIn` had returned. */
  noteDifferences({ file, earlier, extents }: Opened, unchanged: Extent[], differing: Range[]): void {
    if (!earlier || earlier.trace !== this.#trace?.id) return;
    // New or moved data says nothing about where marks land.
    if (unmoved(withinAll(extents, differing), earlier.extents).length > 0) this.#hasSeenChange = true;
    const unmarked = withinAll(unchanged, differing);
    if (unmarked.length > 0) this.#surprises.push({ path: file?.path, mapping: this.mappingOf(unmarked) });
  }

  /**
   * The application may have written a block after the pass collected the trace, and then the next collection shows it.
   * False if a block has changed without a mark, so that nothing which passes have skipped can be trusted.
   */
  async holds(pass: Pass): Promise<boolean> {
    if (this.#surprises.length === 0) return true;
    await this.collect(pass);
    for (const [path, surprises] of Map.groupBy(this.#surprises, (surprise) => surprise.path)) {
      const now = path === undefined ? undefined : await pass.streams.run('extentsOf', path, pass.signal);
      if (surprises.every(({ mapping }) => this.unchangedIn(mapping, now ?? mapping.extents).length === 0)) continue;
      this.#drop(
        new Untrackable(`${path === undefined ? 'the device' : shownPath(path)} changed where no write was traced`),
      );
    }
    this.#surprises = [];
    return this.isTracing;
  }

  /** Ends a warm pass that has read and written that much of large files. Resolves as `holds` does. */
  async endPass(pass: Pass, { read, ms }: { read: number; ms: number }): Promise<boolean> {
    const { skips, markedBytes } = this;
    const holds = await this.holds(pass);
    const trace = this.#trace;
    if (!trace) return holds;
    if (!skips && ++trace.fullPasses > 1) this.#isProven = true;
    if (skips || (trace.fullPasses > 1 && !this.#hasSeenChange)) {
      // A final pass skips blocks even if this one didn't.
      trace.seconds = (ms / 1000) * (skips ? 1 : Math.min(1, markedBytes / (read || 1)));
      this.#lostInARow = 0;
    }
    return true;
  }
}
