import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import { smallWeight } from '../../spec/copy-time.ts';
import type { Backlog } from '../../spec/report.ts';
import { atPath, CopyError, errorFrom, shownPath } from '../failure.ts';
import { filesystemOf, statAt, statOf } from '../system/stat.ts';
import { LOST_AND_FOUND } from '../system/tree.ts';
import { checkResources, checkRoom, entryCheck, leavesRoot, writerOf } from './checks.ts';
import { listTree, type TreeTotals } from './list-tree.ts';
import { BUSY, CLEAN, type Listing } from './listing-file.ts';
import type { Pass } from './pass.ts';
import { amountOf, PendingWork } from './pending.ts';
import { Rates } from './rates.ts';
import type { Streams } from './streams.ts';
import type { VolumeCopy } from './volume-copy.ts';

interface Listed {
  listing: Listing;
  totals: TreeTotals;
  isRootLeft: boolean;
  ms: number;
}

/** The copy of a filesystem. Between passes, the latest listing says which entries the new volume has. */
export class FileCopy implements VolumeCopy {
  readonly #config: AgentConfig;
  readonly #root: number;
  readonly #forcedOwner?: string;
  readonly #trustsCtime: boolean;
  readonly #rates = new Rates();
  #listing?: Listing;
  #hasRoom = false;
  #hasCopied = false;

  private constructor(config: AgentConfig, root: number, forcedOwner?: string) {
    this.#config = config;
    this.#root = root;
    this.#forcedOwner = forcedOwner;
    this.#trustsCtime = filesystemOf(config.paths.source) !== undefined;
  }

  static async open(config: AgentConfig, streams: Streams): Promise<FileCopy> {
    const root = atPath('', () => fs.openSync(config.paths.source, 'r'));
    const dropsLostAndFound = statAt(root, LOST_AND_FOUND)?.uid !== 0;
    const { forcedOwner } = await streams.ask('describe', { dropsLostAndFound });
    streams.state.keepsOwners = !forcedOwner;
    return new FileCopy(config, root, forcedOwner);
  }

  async #list({ streams, reporter, signal }: Pass): Promise<Listed> {
    reporter.enter('listing');
    const began = performance.now();
    const targetRoot = await streams.ask('rootOwnerAndMode', undefined);
    const isRootLeft = leavesRoot(this.#config, statOf(this.#root), targetRoot, this.#forcedOwner);
    const { listing, totals } = await listTree({
      ...{ root: this.#root, scratch: this.#config.paths.scratch, previous: this.#listing, signal },
      check: entryCheck(this.#config, this.#forcedOwner, isRootLeft),
    });
    this.#listing?.close();
    this.#listing = listing;
    return { listing, totals, isRootLeft, ms: performance.now() - began };
  }

  async #checkTarget(pass: Pass, { listing, totals }: Listed): Promise<void> {
    const survey = await pass.unlessStopped(pass.streams.ask('survey', undefined));
    if (survey.wasChanged) listing.distrust();
    if (!this.#hasRoom) checkResources(this.#config, totals, listing.fileBytes, survey);
    checkRoom(this.#config, totals, survey, writerOf(this.#forcedOwner));
    this.#hasRoom = true;
  }

  /** Returns the bytes that it wrote to large files, and a path that has changed since it was listed. */
  async #copyPending(pass: Pass, { listing, isRootLeft }: Listed): Promise<{ written: number; changed?: string }> {
    const amount = amountOf(listing, (number) => !listing.has(number, CLEAN));
    const work = new PendingWork(listing, pass);
    pass.reporter.enter('copying', { bytesTotal: amount.bytes, filesTotal: amount.files, largeTotal: amount.large });
    const directories = await pass.measure(() => work.makeDirectories());
    const large = await pass.measure(() => work.copyLarge());
    const small = await pass.measure(() => work.copySmall().then(() => work.finishDirectories(isRootLeft)));
    const flush = await pass.measure(() => pass.streams.ask('flush', undefined));
    this.#rates.note('fileRate', smallWeight(amount), directories.ms + small.ms);
    this.#rates.noteBlocks(amount.large, large, flush.ms);
    return { written: large.written, changed: work.changed };
  }

  async warmPass(pass: Pass): Promise<Backlog> {
    let written = 0;
    let listed = await this.#list(pass);
    await this.#checkTarget(pass, listed);
    for (let tries = 1; amountOf(listed.listing, (number) => !listed.listing.has(number, CLEAN)).files > 0; tries++) {
      // After the listing, never before: a write through mmap updates ctime only if its page was flushed since the last.
      if (this.#trustsCtime) await pass.unlessStopped(pass.streams.run('flushSource', undefined));
      pass.setback = undefined;
      written += (await this.#copyPending(pass, listed)).written;
      if (pass.setback && tries === 2) throw errorFrom(pass.setback);
      listed = await this.#list(pass);
      if (!pass.setback) break;
    }
    const { listing, totals, ms } = listed;
    const isBehind = (number: number): boolean => !listing.has(number, CLEAN);
    const behind = amountOf(listing, isBehind);
    const rewritten = this.#hasCopied && behind.large > 0 ? written : 0;
    this.#hasCopied = true;
    return {
      behind,
      busy: amountOf(listing, (number) => isBehind(number) || listing.has(number, BUSY)),
      whole: { bytes: Math.round(totals.bytes), files: totals.entries, large: Math.round(totals.largeBytes) },
      dataFiles: totals.dataFiles,
      writes: Math.round(rewritten + (behind.large > 0 ? totals.growth : 0)),
      trustsCtime: this.#trustsCtime,
      listSeconds: ms / 1000,
      ...this.#rates.latest,
    };
  }

  async finalPass(pass: Pass, verify: 'changed' | 'full'): Promise<{ verifiedBytes: number; writtenBytes: number }> {
    if (verify === 'full' || !this.#trustsCtime) this.#listing?.distrust();
    if (verify === 'full') await pass.streams.ask('forgetDigests', undefined);
    let writtenBytes = 0;
    for (let tries = 1; ; tries++) {
      const listed = await this.#list(pass);
      if (!this.#hasRoom) await this.#checkTarget(pass, listed);
      // Mounting the new volume elsewhere may have changed its root.
      listed.listing.unmark(0, CLEAN);
      pass.setback = undefined;
      const { written, changed = listed.totals.vanished } = await this.#copyPending(pass, listed);
      writtenBytes += written;
      if (!pass.setback && changed === undefined)
        return { verifiedBytes: Math.round(listed.totals.bytes), writtenBytes };
      if (tries === 2)
        throw pass.setback ? errorFrom(pass.setback) : new CopyError('mismatch', shownPath(changed ?? ''));
    }
  }
}
