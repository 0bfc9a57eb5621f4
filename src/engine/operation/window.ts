import { DONE, waitFor, type Run } from '../context/run.ts';
import { TEMPORARY } from '../temporary/list.ts';
import { prepareAll } from './prepare.ts';

/** A mover that is lost during the wait is replaced this soon, so that its copy is ready when the window opens. */
const LOOK_AFTER_MOVERS_MS = 5 * 60_000;

/** Until `--start-at`, only copies ahead. */
export async function awaitWindow(run: Run): Promise<void> {
  const { startAt = 0 } = run.settings;
  while (Date.now() < startAt) {
    await TEMPORARY.guard.apply(run);
    await prepareAll(run, 'once');
    const until = Math.min(startAt, Date.now() + LOOK_AFTER_MOVERS_MS);
    const wait = waitFor(`--start-at ${new Date(startAt).toISOString().replace(/\.\d+/, '')}`);
    await run.until(undefined, async () => (Date.now() >= until ? DONE : { ...wait, progress: Date.now() }));
  }
}
