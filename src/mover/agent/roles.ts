import fs from 'node:fs';
import type { AgentConfig } from '../spec/agent-config.ts';
import { CopyError } from './failure.ts';
import { inspect } from './inspector.ts';
import { runReceiver, serveConnections } from './link/receiver.ts';
import type { Reporter } from './reporter.ts';
import { runSource } from './source/schedule.ts';
import { Streams } from './source/streams.ts';
import { serveTasks } from './source/tasks.ts';
import type { ThreadData } from './threads.ts';
import { runTracker } from './tracker/server.ts';
import { wipe } from './wiper.ts';

/** Proves that the image and the way to the new volume work, without touching the old volume. */
async function runProbe(config: AgentConfig, reporter: Reporter): Promise<never> {
  const streams = new Streams(config);
  await streams.connect();
  // A cold copy would otherwise find this out with its replica down.
  if (config.isCold && !config.accepts.owners) {
    const { forcedOwner } = await streams.ask('describe', { dropsLostAndFound: false });
    if (forcedOwner) throw new CopyError('owners', `Every file on it belongs to ${forcedOwner}.`);
  }
  reporter.done();
}

/**
 * Under SELinux, the runtime gives each pod its own categories, and relabels a volume with them when it creates a
 * container that mounts it. This runs in an init container that mounts none, so it can still prevent that.
 */
function checkLabel(_: AgentConfig, reporter: Reporter): never {
  let label = '';
  try {
    label = fs.readFileSync('/proc/self/attr/current', 'utf8').replace(/[\0\n]/g, '');
  } catch {
    // The kernel has no security module that labels processes.
  }
  if (/^[^:]+:[^:]+:[^:]+:s\d+:c\d+,c\d+/.test(label)) throw new CopyError('relabels', `Its label is ${label}.`);
  reporter.done();
}

export const ROLES: Record<AgentConfig['role'], (config: AgentConfig, reporter: Reporter) => Promise<never>> = {
  source: runSource,
  receiver: runReceiver,
  probe: runProbe,
  tracker: runTracker,
  'label-check': checkLabel,
  inspector: (config, reporter) => reporter.done({ found: inspect(config) }),
  async wiper(config, reporter) {
    await wipe(config, reporter);
    return reporter.done({ found: inspect(config) });
  },
};

export const runThread = (data: ThreadData): void =>
  data.config.role === 'receiver' ? serveConnections(data) : serveTasks(data);
