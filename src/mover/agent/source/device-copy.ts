import fs from 'node:fs';
import type { AgentConfig } from '../../spec/agent-config.ts';
import type { Backlog } from '../../spec/report.ts';
import { atPath, CopyError, errorFrom } from '../failure.ts';
import { SLICE_BYTES } from '../system/extents.ts';
import { seek } from '../system/libc.ts';
import { closing } from '../system/tree.ts';
import type { Pass } from './pass.ts';
import { Rates } from './rates.ts';
import type { SliceTask } from './tasks.ts';
import type { VolumeCopy } from './volume-copy.ts';

function* slicesOf(size: number): Generator<SliceTask> {
  for (let offset = 0; offset < size; offset += SLICE_BYTES) {
    yield { offset, length: Math.min(SLICE_BYTES, size - offset), source: 'full', target: 'full' };
  }
}

/** The copy of a block volume. What is equal already isn't written, so that a thin disk stays thin. */
export class DeviceCopy implements VolumeCopy {
  readonly #config: AgentConfig;
  readonly #rates = new Rates();
  #hasCopied = false;

  constructor(config: AgentConfig) {
    this.#config = config;
  }

  async #copy(pass: Pass): Promise<number> {
    using device = closing(atPath('', () => fs.openSync(this.#config.paths.source, 'r')));
    const size = seek(device.fd, 0, 'end');
    const { deviceBytes: room } = await pass.streams.ask('describe', { dropsLostAndFound: false });
    if (size > room) throw new CopyError('bytes', `It needs ${size} bytes, and has ${room}.`, { needed: size, room });
    for (let tries = 1; ; tries++) {
      pass.reporter.enter('copying', { bytesTotal: size, filesTotal: 1, largeTotal: size });
      pass.setback = undefined;
      const copy = await pass.measure(() => pass.copySlices(slicesOf(size), size / Math.ceil(size / SLICE_BYTES)));
      const flush = await pass.measure(() => pass.streams.ask('flush', undefined));
      this.#rates.noteBlocks(size, copy, flush.ms);
      if (!pass.setback) return size;
      if (tries === 2) throw errorFrom(pass.setback);
    }
  }

  async warmPass(pass: Pass): Promise<Backlog> {
    const size = await this.#copy(pass);
    const writes = this.#hasCopied ? pass.traffic.written : 0;
    this.#hasCopied = true;
    const behind = { bytes: writes, files: 0, large: writes };
    const whole = { bytes: size, files: 0, large: size };
    return { behind, busy: behind, whole, writes, trustsCtime: false, listSeconds: 0, ...this.#rates.latest };
  }

  async finalPass(pass: Pass, verify: 'changed' | 'full'): Promise<{ verifiedBytes: number; writtenBytes: number }> {
    if (verify === 'full') await pass.streams.ask('forgetDigests', undefined);
    return { verifiedBytes: await this.#copy(pass), writtenBytes: pass.traffic.written };
  }
}
