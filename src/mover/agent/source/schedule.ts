// A source mover makes warm passes until the plugin asks for the final one.
import type { AgentConfig } from '../../spec/agent-config.ts';
import { smallWeight } from '../../spec/copy-time.ts';
import { failureOf } from '../failure.ts';
import type { Reporter } from '../reporter.ts';
import { DeviceCopy } from './device-copy.ts';
import { FileCopy } from './file-copy.ts';
import { Pass } from './pass.ts';
import { Requests } from './requests.ts';
import { Streams } from './streams.ts';
import { WriteTracking } from './tracking.ts';
import type { VolumeCopy } from './volume-copy.ts';

/** A backlog that weighs less than this is not worth another pass. */
const LITTLE = 32 * 2 ** 20;
const MOST_PASSES = 10;
const MOST_RECONNECTIONS = 6;
/** After this long, files that had changed too recently for the first pass to mark them clean are old enough. */
const SECOND_PASS_AFTER_MS = 3000;
/** The disk is in production, so a pass comes after a rest of 50 times its length. */
const REST = { factor: 50, leastMs: 20_000, mostDoublings: 4 };

interface Source {
  config: AgentConfig;
  reporter: Reporter;
  requests: Requests;
  streams: Streams;
  copy: VolumeCopy;
  tracking: WriteTracking;
}

interface Measured {
  ms: number;
  /** How much work another warm pass could save the final one. */
  left: number;
}

/** Nobody may be watching for days, so a broken connection is tried again here. */
async function warmPass({ config, reporter, requests, streams, copy }: Source): Promise<Measured> {
  for (let failures = 0; ; await requests.rest(1000 * 2 ** failures, requests.token)) {
    requests.signal.throwIfAborted();
    try {
      const began = performance.now();
      await streams.begin(true);
      const { signal } = requests;
      const backlog = await copy.warmPass(
        new Pass(streams, reporter, { signal, bytesPerSecond: config.bytesPerSecond }),
      );
      Object.assign(reporter.standing, { backlog, lastPassAt: Date.now() });
      // The final pass must read changed large files anyway, so another warm pass can only save writes to them.
      return { ms: performance.now() - began, left: smallWeight(backlog.behind) + backlog.writes };
    } catch (error) {
      if (failureOf(error).cause !== 'transfer' || ++failures > MOST_RECONNECTIONS) throw error;
    }
  }
}

const isWorthAnother = ({ left }: Measured, before?: Measured): boolean =>
  left > LITTLE && (!before || left <= before.left * 0.8);

/** Makes passes until what is left is little, or stops shrinking, and until write tracking is either proven or off. */
async function catchUp(source: Source, token: string): Promise<Measured> {
  let [last, before]: [Measured, Measured?] = [await warmPass(source)];
  const isProving = (): boolean => source.tracking.status?.state === 'proving';
  for (let passes = 1; passes < MOST_PASSES && (isWorthAnother(last, before) || isProving()); passes++) {
    if (passes === 1) await source.requests.rest(SECOND_PASS_AFTER_MS - last.ms, token);
    [before, last] = [last, await warmPass(source)];
  }
  Object.assign(source.reporter.standing, { caughtUp: true, answered: token || undefined });
  return last;
}

/** Makes occasional passes until the next request. They become rarer while they don't reduce the backlog. */
async function keepUp(source: Source, token: string, first: Measured): Promise<void> {
  for (let [last, doublings] = [first, 0]; ;) {
    source.reporter.enter('resting');
    await source.requests.rest(Math.max(REST.leastMs, last.ms * REST.factor) * 2 ** doublings, token);
    if (source.requests.token !== token) return;
    const next = await warmPass(source);
    doublings = next.left <= LITTLE || isWorthAnother(next, last) ? 0 : Math.min(REST.mostDoublings, doublings + 1);
    last = next;
  }
}

async function keepWarm(source: Source): Promise<NonNullable<Requests['final']>> {
  const { requests } = source;
  try {
    for (;;) {
      const { token } = requests;
      await keepUp(source, token, await catchUp(source, token));
    }
  } catch (error) {
    // Any other error is fatal even now. After a failed flush, for example, what we know of the copy may be wrong.
    const wasStopped = (error as Error).name === 'AbortError' || failureOf(error).cause === 'transfer';
    if (!requests.final || !wasStopped) throw error;
    return requests.final;
  }
}

export async function runSource(config: AgentConfig, reporter: Reporter): Promise<never> {
  const [requests, streams] = [new Requests(config.paths.signal), new Streams(config)];
  await streams.connect();
  const tracking = new WriteTracking(config);
  reporter.trackingStatus = () => tracking.status;
  const copy = config.isBlock ? new DeviceCopy(config, tracking) : await FileCopy.open(config, streams, tracking);
  const { holdId, verify } = await keepWarm({ config, reporter, requests, streams, copy, tracking });

  Object.assign(reporter.standing, { holdId, caughtUp: false, answered: undefined });
  await streams.begin(false);
  const pass = new Pass(streams, reporter);
  const result = await copy.finalPass(pass, verify);
  reporter.done({ ...result, readBytes: pass.traffic.read });
}
