import * as fc from 'fast-check';
import stringWidth from 'string-width';
import { expect, test } from 'vitest';
import { bar } from '../../../src/output/format/bar.ts';
import { paint, unpaint } from '../../../src/output/format/colour.ts';
import { initialDisplayState } from '../../../src/output/format/display-state.ts';
import { findingLines } from '../../../src/output/format/findings.ts';
import { RunLog } from '../../../src/output/format/log.ts';
import { milestoneLines } from '../../../src/output/format/milestones.ts';
import { proposalLines } from '../../../src/output/format/proposal.ts';
import { recapOf } from '../../../src/output/format/recap.ts';
import { summaryLines } from '../../../src/output/format/summary.ts';
import { table } from '../../../src/output/format/table.ts';
import { clean, cleanPainted, fit, fitName, widthOf, wrap } from '../../../src/output/format/text.ts';
import { RecapView } from '../../../src/output/terminal/components/recap-view.tsx';
import { RunView } from '../../../src/output/terminal/components/run-view.tsx';
import { draw } from '../terminal/draw.ts';
import { boardAfter, eventsOf, HOSTILE, planned, runOf, screen, START } from './runs.ts';

const UNSAFE = /[\p{Control}\p{Bidi_Control}]/u;

test('clean keeps the words and nothing that a terminal would obey', () => {
  expect(clean(HOSTILE)).toBe('a b');
  expect(clean('größe\t漢字\r\nnext')).toBe('größe 漢字 next');
  const pieces = fc.constantFrom('\x1b', '[', ']', '\x9b', '\x07', '\0', '2', 'J', 'm', '\u2066', '\\', 'P');
  fc.assert(
    fc.property(fc.string({ unit: pieces }), (text) => !UNSAFE.test(clean(text) + unpaint(cleanPainted(text)))),
    { seed: 1, numRuns: 1000 },
  );
});

test('widths are in terminal cells', () => {
  expect(fit('漢字漢字', 5)).toBe('漢字…');
  expect(fit(paint('red', 'four'), 4)).toBe(paint('red', 'four'));
  expect(fitName('elasticsearch-data-12', 11)).toBe('elast…ta-12');
  expect(wrap('one two three', 7)).toEqual(['one two', 'three']);
});

test.each([
  [0, '░░░░'],
  [0.5, '██░░'],
  [0.999, '███░'],
  [7, '████'],
  [-1, '░░░░'],
  [NaN, '░░░░'],
])('the bar for %f', (fraction, drawn) => {
  expect(bar(fraction, 4)).toBe(drawn);
});

test('a table takes from its widest columns', () => {
  const rows = [
    ['NAME', 'UP', 'WHY'],
    ['elasticsearch-data-12', '1/3', 'no node has enough memory'],
  ];
  expect(table(rows, 35)).toEqual(['NAME            UP   WHY', 'elastic…ata-12  1/3  no node has e…']);
});

test('a fix wraps its prose and never its command', () => {
  const fix = 'Grow the claims before the disk is full:\nkubectl sts-storage resize db --size 20Gi -n prod';
  const lines = findingLines(
    [{ id: 'full', severity: 'warning', message: 'The disk of db-0 is nearly full.', fix }],
    30,
  );
  expect(screen(lines)).toMatchInlineSnapshot(`
    "
    ▲ warning: The disk of db-0 is
      nearly full. [full]
      → Grow the claims before the
        disk is full:
        kubectl sts-storage resize db --size 20Gi -n prod
    "
  `);
});

test('no view passes on an escape, wherever it came in', () => {
  const x = `${HOSTILE}\x1b[31m`;
  const finding = { id: x, severity: 'error', message: x, fix: `${x}\n${x}` };
  const kept = [{ volume: x, claim: x, size: '1Gi', storageClass: x }];
  const set = planned(
    { namespace: x, name: x, to: { size: '1Gi', storageClass: x }, each: () => ({ from: { node: x, zone: x } }) },
    { outcome: 'failed', findings: [finding], kept, deleted: kept, next: [{ why: x, command: x }] },
  );
  const run = runOf([set, { ...set, name: `${x}2` }], {
    context: x,
    failure: { id: x, message: x, clusterSaid: x, data: x, fix: x },
  });
  const script = [
    { type: 'step', step: 'done', detail: x },
    { type: 'placed', node: `${x}2`, zone: x },
    { type: 'waiting', wait: { reason: x, clusterSaid: x, saidBy: x }, since: START },
    { type: 'mover', claim: x, words: x },
    { type: 'note', message: x },
    { type: 'finding', finding },
  ].map((body) => [1, { set: `${x}/${x}`, replica: `${x}-0`, ...body }]);
  const [before, after] = [initialDisplayState(run, START), boardAfter(run, script)];
  const lines = [
    ...proposalLines(run, { connectionFlags: [x], width: 200, now: START }),
    ...summaryLines(run, 200),
    ...['open', 'closed'].flatMap((detail) =>
      draw(
        RunView,
        { board: after, moment: { now: START, phase: 'running' }, selection: { detail } },
        { width: 200, height: 50 },
      ),
    ),
    ...draw(RecapView, { recap: recapOf(run) }),
    ...eventsOf(script).flatMap((event) => [
      ...new RunLog(before).linesFor(event),
      ...milestoneLines(before, after, event, 200),
    ]),
  ];
  // Our own red is only ever followed by a glyph or a word of ours.
  const foreign = (line) => UNSAFE.test(unpaint(line)) || line.includes('b\x1b[31m');
  expect(lines.filter(foreign)).toEqual([]);
});

test("the shortcut for plain text measures as Unicode's tables do", () => {
  const symbols = Array.from({ length: 0x2800 }, (_, code) => String.fromCodePoint(code));
  const texts = [...symbols, '数据', '✔\ufe0f', paint('red', '✖ db')];
  expect(texts.filter((text) => widthOf(text) !== stringWidth(text))).toEqual([]);
});
