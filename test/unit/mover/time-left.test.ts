import { expect, test } from 'vitest';
import { copyProgressOf } from '../../../src/engine/volumes/copy/progress.ts';

const report = (phaseSeconds: number, bytesDone: number, bytesTotal = 1e9) => ({
  ...{ phase: 'copying', caughtUp: false, phaseSeconds, bytesDone, bytesTotal },
  bytesPerSecond: bytesDone / phaseSeconds || undefined,
});

test.for([
  ['one second of a crawl', [report(1, 28_000)], undefined],
  ['one second at full speed', [report(1, 1e8)], undefined],
  ['ten seconds of a crawl', [report(10, 1e5)], undefined],
  ['ten seconds at full speed', [report(10, 2e8)], 40],
  ['a minute of a crawl', [report(100, 1e6)], 99_900],
  ['two volumes', [report(10, 2e8), report(10, 5e8)], 40],
  ['a volume that is done, and one that is not', [report(1, 1e9), report(10, 5e8)], 10],
  ['a volume that has not begun', [report(10, 0), report(10, 5e8)], undefined],
])('the time left after %s', ([, reports, seconds]) => {
  expect(copyProgressOf(reports).secondsLeft).toBe(seconds);
});
