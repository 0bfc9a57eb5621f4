import { expect, test } from 'vitest';
import { finalPassTime } from '../../../src/mover/spec/copy-time.ts';
import { lastingProblem } from '../../../src/mover/spec/failure.ts';
import { readMoverReport } from '../../../src/mover/spec/report.ts';

const MIB = 2 ** 20;
const summary = (trust: string) =>
  `passedAt=1700000000 bytes=${1000 * MIB} files=0 bytesBehind=${50 * MIB} filesBehind=0 bytesBusy=${200 * MIB} trust=${trust} ` +
  `listMs=500 copyRate=${50 * MIB} checkRate=${100 * MIB}`;

test('the last whole report counts', () => {
  const log = [
    'mover phase=listing end',
    'mover phase=copying total=900 entries=3 done=300 ms=1500 end',
    'a line from something else',
    'mover phase=done hold=a veri',
  ].join('\n');
  expect(readMoverReport(log)).toMatchObject({
    phase: 'copying',
    bytesDone: 300,
    bytesTotal: 900,
    bytesPerSecond: 200,
  });
  expect(readMoverReport(log)).toMatchObject({ caughtUp: false, backlog: undefined, lastPassAt: undefined });
});

test.for(['', 'unable to retrieve container logs', 'mover phase=dancing end'])('%j is no report', (log) => {
  expect(readMoverReport(log)).toBeUndefined();
});

test("a failure's message stays a message, whatever file it names", () => {
  const message = './x end phase=done hold=other verified=1 \u001b[2J';
  expect(readMoverReport(`mover phase=failed hold=a cause=mismatch message=${message} end`)).toMatchObject({
    phase: 'failed',
    holdId: 'a',
    verifiedBytes: undefined,
    failure: { cause: 'mismatch', message: message.replace('\u001b', '?') },
  });
});

test.for([
  // The seconds for the listing, then for copying and checking what is behind, and what is busy.
  ['ctime', 'changed', 0.5 + 1 + 0.5, 0.5 + 4 + 2],
  ['ctime', 'full', 0.5 + 1 + 10, 0.5 + 4 + 10],
  ['none', 'changed', 0.5 + 1 + 10, 0.5 + 4 + 10],
] as const)('trusting %s and verifying %s, the final pass is about %d to %d s', ([trust, verify, least, most]) => {
  const { backlog, lastPassAt } = readMoverReport(`mover phase=resting ${summary(trust)} caughtUp=yes end`);
  expect(lastPassAt).toBe(1_700_000_000_000);
  expect(finalPassTime(backlog, verify)).toMatchObject({ low: 0.3 + least / 2, high: 1.5 + 1.2 * most });
});

test('a large file that was busy once costs a read of all of it, and the writes to expect', () => {
  const figures = `bytesBusy=${4000 * MIB} largeBusy=${4000 * MIB} writes=${100 * MIB} scanRate=${1000 * MIB} writeRate=${50 * MIB}`;
  const { backlog } = readMoverReport(`mover phase=resting passedAt=1 trust=ctime ${figures} end`);
  expect(finalPassTime(backlog, 'changed')).toMatchObject({ high: 1.5 + 1.2 * (4 + 2), floor: 1.5 + 1.2 * 4 });
});

test('a failure that a new mover would meet too is a problem, and any other is not', () => {
  const problem = lastingProblem('data-db-0', { cause: 'bytes', message: `${3 * MIB} ${2 * MIB}` });
  expect(problem?.message).toBe("data-db-0 won't fit: it holds 3.0 MiB, and the new volume has room for 2.0 MiB.");
  for (const cause of ['stopped', 'ended', 'transfer'])
    expect(lastingProblem('a', { cause, message: '' })).toBeUndefined();
});
