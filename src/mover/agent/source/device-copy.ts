import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import type { Backlog } from '../../spec/report.ts';
import { atPath, CopyError, errorFrom } from '../failure.ts';
import type { Mapping } from '../messages.ts';
import { SLICE_BYTES, type SliceMap } from '../system/extents.ts';
import { roundUp } from '../system/ffi.ts';
import { seek } from '../system/libc.ts';
import { closing } from '../system/tree.ts';
import { BlockCopy } from './block-copy.ts';
import type { Pass } from './pass.ts';
import { Rates } from './rates.ts';
import type { WriteTracking } from './tracking.ts';
import type { VolumeCopy } from './volume-copy.ts';

/** The copy of a block volume. What is equal already isn't written, so that a thin disk stays thin. */
export class DeviceCopy implements VolumeCopy {
  readonly #config: AgentConfig;
  readonly #rates = new Rates();
  readonly #tracking: WriteTracking;
  /** The mapping from the latest finished pass. An interrupted pass writes only blocks that have changed since. */
  #mapping?: Mapping;

  constructor(config: AgentConfig, tracking: WriteTracking) {
    this.#config = config;
    this.#tracking = tracking;
  }

  async #copy(pass: Pass): Promise<{ size: number; ms: number }> {
    using device = closing(atPath('', () => fs.openSync(this.#config.paths.source, 'r')));
    const size = seek(device.fd, 0, 'end');
    const { deviceBytes: room } = await pass.streams.ask('describe', { dropsLostAndFound: false });
    if (size > room) throw new CopyError('bytes', `It needs ${size} bytes, and has ${room}.`, { needed: size, room });
    const all: SliceMap = { used: [[0, roundUp(size, SLICE_BYTES)]], full: [[0, Infinity]] };
    for (let tries = 1; ; tries++) {
      const { skips, markedBytes } = this.#tracking;
      const bytesTotal = skips ? markedBytes : size;
      pass.reporter.enter('copying', { bytesTotal, filesTotal: 1, largeTotal: bytesTotal });
      pass.setback = undefined;
      const opened = { size, source: all, target: all, earlier: this.#mapping };
      const blocks = new BlockCopy({ ...opened, extents: [[0, size, 0]] }, pass, this.#tracking);
      const copy = await pass.measure(() => blocks.run(size));
      const flush = await pass.measure(() => pass.streams.ask('flush', undefined));
      this.#mapping = blocks.copied;
      if (!skips) this.#rates.noteBlocks(size, copy, flush.ms);
      if (!pass.setback) return { size, ms: copy.ms + flush.ms };
      if (tries === 2) throw errorFrom(pass.setback);
    }
  }

  async warmPass(pass: Pass): Promise<Backlog> {
    const isFirst = !this.#mapping;
    await this.#tracking.ensureTrace(pass);
    await this.#tracking.collect(pass);
    const { size, ms } = await this.#copy(pass);
    await this.#tracking.endPass(pass, { ms, read: pass.traffic.read });
    const writes = isFirst ? 0 : pass.traffic.written;
    const behind = { bytes: writes, files: 0, large: writes };
    const whole = { bytes: size, files: 0, large: size };
    return { behind, busy: behind, whole, writes, trustsCtime: false, listSeconds: 0, ...this.#rates.latest };
  }

  async finalPass(pass: Pass, verify: 'changed' | 'full'): Promise<{ verifiedBytes: number; writtenBytes: number }> {
    if (verify === 'full') {
      [this.#mapping, this.#tracking.skips] = [undefined, false];
      await pass.streams.ask('forgetDigests', undefined);
    } else {
      await this.#tracking.collect(pass);
    }
    const { size } = await this.#copy(pass);
    if (!(await this.#tracking.holds(pass))) await this.#copy(pass);
    return { verifiedBytes: size, writtenBytes: pass.traffic.written };
  }
}
