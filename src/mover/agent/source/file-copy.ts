import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import { smallWeight } from '../../spec/copy-time.ts';
import type { Amount, Backlog } from '../../spec/report.ts';
import { atPath, CopyError, errorFrom, shownPath } from '../failure.ts';
import type { Survey, TargetRequests } from '../messages.ts';
import { filesystemOf, statAt, statOf } from '../system/stat.ts';
import { LOST_AND_FOUND } from '../system/tree.ts';
import { checkFoldedNames, checkResources, entryCheck, lackOfRoom, leavesRoot, writerOf } from './checks.ts';
import { listTree, type TreeTotals } from './list-tree.ts';
import { BUSY, CLEAN, type Listing } from './listing-file.ts';
import type { Pass } from './pass.ts';
import { amountOf, checkCopies, PendingWork } from './pending.ts';
import { Rates } from './rates.ts';
import type { Streams } from './streams.ts';
import type { Traffic } from './thread-context.ts';
import type { WriteTracking } from './tracking.ts';
import type { VolumeCopy } from './volume-copy.ts';

interface Listed {
  listing: Listing;
  totals: TreeTotals;
  isRootLeft: boolean;
  ms: number;
}

type TargetTraits = ReturnType<TargetRequests['describe']>;

const pendingIn = (listing: Listing): Amount => amountOf(listing, (number) => !listing.has(number, CLEAN));

/** The copy of a filesystem. Between passes, the latest listing says which entries the new volume has. */
export class FileCopy implements VolumeCopy {
  readonly #config: AgentConfig;
  readonly #root: number;
  readonly #target: TargetTraits;
  readonly #tracking: WriteTracking;
  readonly #trustsCtime: boolean;
  readonly #rates = new Rates();
  #listing?: Listing;
  #hasRoom = false;
  #hasCopied = false;

  private constructor(config: AgentConfig, root: number, target: TargetTraits, tracking: WriteTracking) {
    this.#config = config;
    this.#root = root;
    this.#target = target;
    this.#tracking = tracking;
    this.#trustsCtime = filesystemOf(config.paths.source) !== undefined;
  }

  static async open(config: AgentConfig, streams: Streams, tracking: WriteTracking): Promise<FileCopy> {
    const root = atPath('', () => fs.openSync(config.paths.source, 'r'));
    const target = await streams.ask('describe', { dropsLostAndFound: statAt(root, LOST_AND_FOUND)?.uid !== 0 });
    streams.state.keepsOwners = !target.forcedOwner;
    return new FileCopy(config, root, target, tracking);
  }

  async #list({ streams, reporter, signal }: Pass): Promise<Listed> {
    reporter.enter('listing');
    const began = performance.now();
    const { forcedOwner, foldsNames } = this.#target;
    const targetRoot = await streams.ask('rootOwnerAndMode', undefined);
    const isRootLeft = leavesRoot(this.#config, statOf(this.#root), targetRoot, forcedOwner);
    const { listing, totals } = await listTree({
      ...{ root: this.#root, scratch: this.#config.paths.scratch, previous: this.#listing, signal },
      check: entryCheck(this.#config, forcedOwner, isRootLeft),
      checkNames: foldsNames ? checkFoldedNames : undefined,
    });
    this.#listing?.close();
    this.#listing = listing;
    return { listing, totals, isRootLeft, ms: performance.now() - began };
  }

  async #checkRoom(pass: Pass, { listing, totals }: Listed): Promise<void> {
    const survey = (countsTaken: boolean): Promise<Survey> =>
      pass.unlessStopped(pass.streams.ask('survey', { countsTaken }));
    const lack = (found: Survey): Error | undefined =>
      lackOfRoom(this.#config, totals, found, writerOf(this.#target.forcedOwner));
    const quick = await survey(false);
    if (!this.#hasRoom) checkResources(this.#config, totals, listing.fileBytes, quick);
    const error = lack(quick) && lack(await survey(true));
    if (error) throw error;
    this.#hasRoom = true;
  }

  /** `changed` is a path that has changed since it was listed. The rest is about the large files. */
  async #copyPending(pass: Pass, { listing, isRootLeft }: Listed): Promise<Traffic & { ms: number; changed?: string }> {
    const { skips, markedBytes } = this.#tracking;
    const amount = pendingIn(listing);
    const largeTotal = skips ? Math.min(amount.large, markedBytes) : amount.large;
    pass.reporter.enter('copying', {
      bytesTotal: amount.bytes - amount.large + largeTotal,
      filesTotal: amount.files,
      largeTotal,
    });
    const work = new PendingWork(listing, pass, this.#tracking);
    const directories = await pass.measure(() => work.makeDirectories());
    const large = await pass.measure(() => work.copyLarge());
    const small = await pass.measure(() => work.copySmall().then(() => work.finishDirectories(isRootLeft)));
    const flush = await pass.measure(() => pass.streams.ask('flush', undefined));
    this.#rates.note('fileRate', smallWeight(amount), directories.ms + small.ms);
    if (!skips) this.#rates.noteBlocks(amount.large, large, flush.ms);
    return { ...large, ms: large.ms + flush.ms, changed: work.changed };
  }

  async warmPass(pass: Pass): Promise<Backlog> {
    if (await this.#tracking.ensureTrace(pass)) this.#listing?.distrust();
    let listed = await this.#list(pass);
    await checkCopies(listed.listing, pass, listed.isRootLeft);
    await this.#checkRoom(pass, listed);
    let large = { read: 0, written: 0, ms: 0 };
    for (let tries = 1; this.#tracking.isTracing || pendingIn(listed.listing).files > 0; tries++) {
      // After the listing, never before: a write through mmap updates ctime only if its page was flushed since the last.
      if (this.#tracking.isTracing) await this.#tracking.collect(pass);
      else if (this.#trustsCtime) await pass.unlessStopped(pass.streams.run('flushSource', undefined));
      pass.setback = undefined;
      large = await this.#copyPending(pass, listed);
      if (pass.setback && tries === 2) throw errorFrom(pass.setback);
      listed = await this.#list(pass);
      if (!pass.setback) break;
    }
    if (!(await this.#tracking.endPass(pass, large))) listed.listing.distrust();
    return this.#backlogOf(listed, large.written);
  }

  #backlogOf({ listing, totals, ms }: Listed, written: number): Backlog {
    const behind = pendingIn(listing);
    const rewritten = this.#hasCopied ? written : 0;
    this.#hasCopied = true;
    return {
      behind,
      busy: amountOf(listing, (number) => !listing.has(number, CLEAN) || listing.has(number, BUSY)),
      whole: { bytes: Math.round(totals.bytes), files: totals.entries, large: Math.round(totals.largeBytes) },
      dataFiles: totals.dataFiles,
      writes: behind.large > 0 ? Math.round(rewritten + totals.growth) : 0,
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
      if (!this.#hasRoom) await this.#checkRoom(pass, listed);
      // Mounting the new volume elsewhere may have changed its root.
      listed.listing.unmark(0, CLEAN);
      if (verify === 'changed') await this.#tracking.collect(pass);
      else this.#tracking.skips = false;
      pass.setback = undefined;
      const { written, changed = listed.totals.vanished } = await this.#copyPending(pass, listed);
      writtenBytes += written;
      if (!(await this.#tracking.holds(pass))) {
        listed.listing.distrust();
        continue;
      }
      if (!pass.setback && changed === undefined)
        return { verifiedBytes: Math.round(listed.totals.bytes), writtenBytes };
      if (tries >= 2)
        throw pass.setback ? errorFrom(pass.setback) : new CopyError('mismatch', shownPath(changed ?? ''));
    }
  }
}
