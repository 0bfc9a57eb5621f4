import { expect, test } from 'vitest';
import { finalPassTime } from '../../../src/mover/spec/copy-time.ts';
import { lastingProblem } from '../../../src/mover/spec/failure.ts';
import { readMoverReport } from '../../../src/mover/spec/report.ts';

const MIB = 2 ** 20;
const line = (fields) => JSON.stringify({ bytesDone: 0, phaseSeconds: 0, caughtUp: false, ...fields });
const amount = (bytes, large = 0) => ({ bytes: bytes * MIB, files: 0, large: large * MIB });

test('the last whole report counts', () => {
  const log = [
    line({ phase: 'listing' }),
    line({ phase: 'copying', bytesDone: 300 }),
    'a line from something else',
    line({ phase: 'done', holdId: 'a' }).slice(0, -1),
  ];
  expect(readMoverReport(log.join('\n'))).toMatchObject({ phase: 'copying', bytesDone: 300 });
});

test.for([
  '',
  'null',
  'unable to retrieve container logs',
  line({ phase: 'dancing' }),
  line({ phase: 'done', holdId: 1 }),
])('%j is no report', (log) => expect(readMoverReport(log)).toBeUndefined());

test("a failure's message can't control the terminal", () => {
  const { failure } = readMoverReport(
    line({ phase: 'failed', failure: { cause: 'mismatch', message: './x\u001b[2J' } }),
  );
  expect(failure.message).toBe('./x?[2J');
});

test.for([
  // The seconds for the listing, then for what is behind, and for what is busy.
  [true, 'changed', 0.5 + 1, 0.5 + 4],
  [true, 'full', 0.5 + 20, 0.5 + 20],
  [false, 'changed', 0.5 + 20, 0.5 + 20],
] as const)(
  'trusting ctime (%s) and verifying %s, the final pass is about %d to %d s',
  ([trustsCtime, verify, least, most]) => {
    const backlog = {
      behind: amount(50),
      busy: amount(200),
      whole: amount(1000),
      writes: 0,
      listSeconds: 0.5,
      fileRate: 50 * MIB,
    };
    expect(finalPassTime({ ...backlog, trustsCtime }, verify)).toMatchObject({
      low: 0.3 + least / 2,
      high: 1.5 + 1.2 * most,
    });
  },
);

test('a large file that was busy once costs a read of all of it, and the writes to expect', () => {
  const backlog = { behind: amount(0), busy: amount(4000, 4000), writes: 100 * MIB, trustsCtime: true, listSeconds: 0 };
  expect(finalPassTime({ ...backlog, scanRate: 1000 * MIB, writeRate: 50 * MIB }, 'changed')).toMatchObject({
    high: 1.5 + 1.2 * (4 + 2),
    floor: 1.5 + 1.2 * 4,
  });
});

test('a failure that a new mover would meet too is a problem, and any other is not', () => {
  const problem = lastingProblem('data-db-0', { cause: 'bytes', amounts: { needed: 3 * MIB, room: 2 * MIB } });
  expect(problem?.message).toBe("data-db-0 won't fit: it holds 3.0 MiB, and the new volume has room for 2.0 MiB.");
  for (const cause of ['stopped', 'ended', 'transfer'])
    expect(lastingProblem('a', { cause, message: '' })).toBeUndefined();
});
