import { expect, test, vi } from 'vitest';
import { applyRunEvent, initialDisplayState } from '../../../src/output/format/display-state.ts';
import { RunLog } from '../../../src/output/format/log.ts';
import { milestoneLines } from '../../../src/output/format/milestones.ts';
import { eventsOf, MIDWAY, planned, runOf, screen, START, type Script } from './runs.ts';

const board = initialDisplayState(runOf([planned()]), START);
const play = (script: Script, log = new RunLog(board)) => eventsOf(script).flatMap((event) => log.linesFor(event));

test('a pipe gets a timestamped line for each step', () => {
  expect(screen(play(MIDWAY))).toMatchInlineSnapshot(`
    "
    2026-03-03T09:00:00Z postgres-2: copying
    2026-03-03T09:03:10Z postgres-2: prepared
    2026-03-03T09:03:20Z postgres-2: stopping
    2026-03-03T09:03:20Z postgres-2: down
    2026-03-03T09:03:21Z postgres-2: final copy
    2026-03-03T09:03:22Z postgres-2: swapping volumes
    2026-03-03T09:03:22Z postgres-2: starting
    2026-03-03T09:03:23Z postgres-2: back in 3.1s: stop 0.8s, copy 1.1s, swap 0.3s, start 0.9s
    2026-03-03T09:03:34Z postgres-2: done, 41.2 GiB verified
    2026-03-03T09:03:35Z postgres-0: copying
    2026-03-03T09:04:10Z postgres-0: copying, 68%, 28.1 GiB of 41.2 GiB, 212 MiB/s, 1m04s left
    2026-03-03T09:04:10Z postgres-1: down
    2026-03-03T09:04:10Z 2 of 3 serving
    2026-03-03T09:04:11Z postgres-1: final copy, 12 files changed
    "
  `);
});

test('progress comes every ten seconds for each replica, however often it is measured', () => {
  const script: Script = [...Array(250).keys()].flatMap((tenths) =>
    ['postgres-2', 'postgres-1'].map((replica) => [
      tenths / 10,
      { type: 'progress', replica, progress: { bytesDone: tenths } },
    ]),
  );
  expect(play(script)).toHaveLength(6);
});

test('a wait is told at once, again when its words change, and again after a silence', () => {
  const log = new RunLog(board);
  const waiting = (clusterSaid) => ({
    type: 'waiting',
    replica: 'postgres-2',
    wait: { reason: 'a node', clusterSaid },
    since: START,
  });
  const lines = play(
    [
      [1, waiting('0/3 nodes are available')],
      [2, waiting('0/4 nodes are available')],
      [3, waiting('pod triggered scale-up')],
    ],
    log,
  );
  const later = [20, 35, 40].flatMap((seconds) => log.reminders(START + seconds * 1000));
  expect(screen([...lines, ...later])).toMatchInlineSnapshot(`
    "
    2026-03-03T09:00:01Z postgres-2: waiting 1s for a node; cluster: 0/3 nodes are available
    2026-03-03T09:00:03Z postgres-2: waiting 3s for a node; cluster: pod triggered scale-up
    2026-03-03T09:00:35Z postgres-2: waiting 35s for a node; cluster: pod triggered scale-up
    "
  `);
});

test('the live view leaves finished steps in the scrollback', () => {
  vi.stubEnv('TZ', 'UTC');
  let now = board;
  const lines = eventsOf([...MIDWAY, [260, { type: 'note', message: 'claim template updated' }]]).flatMap((event) =>
    milestoneLines(now, (now = applyRunEvent(now, event)), event, 79),
  );
  vi.unstubAllEnvs();
  expect(screen(lines)).toMatchInlineSnapshot(`
    "
    09:03:10 ✔ postgres-2 copied ahead in 3m10s
    09:03:23 ✔ postgres-2 back in 3.1s: stop 0.8s, copy 1.1s, swap 0.3s, start 0.9s
    09:03:34 ✔ postgres-2 done, 41.2 GiB verified
    09:04:20 • claim template updated
    "
  `);
});

const waitingFor = (wait, more = { replica: 'postgres-2' }) => ({ type: 'waiting', wait, since: START, ...more });

test('a wait for a copy is hidden by its field, whatever its words', () => {
  expect(play([[2, waitingFor({ reason: 'any words', isForCopy: true })]])).toEqual([]);
});

test("a wait that an earlier release's runner stored, without that field, is shown", () => {
  expect(play([[2, waitingFor({ reason: 'the copy' })]])).toEqual([
    '2026-03-03T09:00:02Z postgres-2: waiting 2s for the copy',
  ]);
});

test('a wait for a time counts down, and stops at zero', () => {
  const log = new RunLog(board);
  const first = play([[2, waitingFor({ reason: 'it to stay Ready for 90s', endsAt: START + 90_000 })]], log);
  const later = [40, 95].flatMap((seconds) => log.reminders(START + seconds * 1000));
  expect([...first, ...later].map((line) => line.slice(21))).toEqual(
    ['1m28s', '50s', '0s'].map((left) => `postgres-2: waiting for it to stay Ready for 90s, ${left} left`),
  );
});

test('in a fleet every line names its StatefulSet and namespace, also with only one namespace', () => {
  const log = new RunLog(initialDisplayState(runOf([planned(), planned({ name: 'queue' })]), START));
  const lines = play(
    [...MIDWAY, [260, { type: 'note', message: 'a note' }], [261, waitingFor({ reason: 'a node' }, {})]],
    log,
  );
  expect(lines.length).toBeGreaterThan(10);
  for (const line of [...lines, ...log.reminders(START + 400_000)]) expect(line).toMatch(/^\S+ prod\/postgres(-\d)?: /);
});
