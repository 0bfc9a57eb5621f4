// Erases our copy from a new volume that no replica ran on.
import fs from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { AgentConfig } from '../spec/agent-config.ts';
import { lostAndFoundNames } from './inspector.ts';
import type { Reporter } from './reporter.ts';
import { Streams } from './source/streams.ts';
import { SLICE_BYTES } from './system/extents.ts';
import { seek } from './system/libc.ts';
import { DIRECTORY, statAt } from './system/stat.ts';
import { closing, isForeignLostAndFound, LOST_AND_FOUND } from './system/tree.ts';

/** The reports count the free blocks and inodes, so that they change for as long as there is progress. */
async function wipeFiles(config: AgentConfig, reporter: Reporter): Promise<void> {
  using root = closing(fs.openSync(config.paths.target, 'r'));
  const stat = statAt(root.fd, LOST_AND_FOUND);
  const keeps = stat?.type === DIRECTORY;
  const empties = keeps && (!isForeignLostAndFound(LOST_AND_FOUND, stat) || !!lostAndFoundNames(root.fd)?.length);
  const streams = new Streams(config);
  await streams.connect();
  const removal = streams.ask('makeDirectories', [
    { path: '', names: keeps ? LOST_AND_FOUND : '' },
    ...(empties ? [{ path: LOST_AND_FOUND, names: '' }] : []),
  ]);
  while (await Promise.race([removal, sleep(1000, true)])) {
    const { bfree, ffree } = fs.statfsSync(config.paths.target);
    reporter.bytesDone = bfree + ffree;
  }
  await streams.ask('flush', undefined);
}

async function wipeDevice({ paths }: AgentConfig, reporter: Reporter): Promise<void> {
  await using device = await fs.promises.open(paths.target, fs.constants.O_WRONLY | fs.constants.O_DSYNC);
  const [size, zeros] = [seek(device.fd, 0, 'end'), Buffer.alloc(8 * SLICE_BYTES)];
  while (reporter.bytesDone < size) {
    const offset = reporter.bytesDone;
    reporter.bytesDone += (await device.write(zeros, 0, Math.min(zeros.length, size - offset), offset)).bytesWritten;
  }
}

export const wipe = (config: AgentConfig, reporter: Reporter): Promise<void> =>
  config.isBlock ? wipeDevice(config, reporter) : wipeFiles(config, reporter);
