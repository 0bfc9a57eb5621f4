import { expect, test } from 'vitest';
import { recapOf } from '../../../src/output/format/recap.ts';
import { RecapView } from '../../../src/output/terminal/components/recap-view.tsx';
import { planned, runOf, screen } from '../format/runs.ts';
import { draw } from './draw.ts';

const forecast = { downtime: { low: 2, high: 9 }, unknown: ['changes'], worstCaseSeconds: 600 };
const finding = (severity: string, id: string, message = 'It is worth a thought. '.repeat(5).trim()) => ({
  id,
  severity,
  message,
  fix: 'Think.',
});
const recap = (changes) =>
  draw(RecapView, { recap: recapOf(runOf([planned({}, { forecast, ...changes })])) }, { width: 79, height: 21 });

test('it has the context, the namespace, the change, the downtime and the warnings, and no notices', () => {
  const findings = [finding('info', 'kept'), finding('warning', 'no-budget'), finding('warning', 'helm')];
  expect(screen(recap({ findings, terms: { capSeconds: 30 } }))).toMatchInlineSnapshot(`
    "
    In short: migrate prod/postgres
      Context    eu-1
      Namespace  prod
      Change     data: standard → fast, 100Gi
      Restarts   3, one replica at a time
      Downtime   2.0s to 9.0s a replica, plus what isn't known yet: the final copy
                 of the files that change (10m00s if all do); --max-downtime is 30s
    ▲ [no-budget] It is worth a thought. It is worth a thought. It is worth a
      thought. It is worth a thought. It is worth a thought.
    ▲ [helm] It is worth a thought. It is worth a thought. It is worth a thought.
      It is worth a thought. It is worth a thought.
    "
  `);
});

test('with --prepare it says that this run stops nothing', () => {
  expect(screen(recap({ terms: { onlyPrepares: true } }))).toMatch(
    /This run +stops nothing[^]*Downtime +none in this run/,
  );
});

test('however many warnings there are, it fits, and names each check or counts it', () => {
  const many = (checks: number, each: number) =>
    recap({
      findings: Array.from({ length: checks * each }, (_, n) =>
        finding('warning', `check-${n % checks}`, `Replica ${n}.`),
      ),
    });
  for (const lines of [many(13, 1), many(5, 20), many(40, 1)]) expect(lines.length).toBeLessThanOrEqual(21);
  expect(screen(many(13, 1)).match(/\[check-\d+\]/g)).toHaveLength(13);
  expect(screen(many(5, 20)).match(/\[check-\d ×20\]/g)).toHaveLength(5);
  expect(screen(many(40, 1))).toMatch(/\[\d+ more above\] check-/);
});
