import { expect, test, vi } from 'vitest';
import { openOutput } from '../../../src/output/terminal/open.ts';
import { migrated, planned, runOf, START } from '../format/runs.ts';

const backup = { id: 'backup', severity: 'info', message: 'PVs will be replaced.', fix: 'Have a recent backup.' };
const arose = { id: 'not-verified', severity: 'warning', message: 'This came up during the run.', fix: '' };

async function watched(format) {
  const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
    vi.spyOn(stream, 'write').mockReturnValue(true),
  );
  try {
    const output = openOutput(format);
    const follower = await output.follow(runOf([planned({}, { findings: [backup] })]), { startedAt: START });
    await follower.stop();
    output.finish(runOf([{ ...migrated(), findings: [backup, arose] }]));
    return stdout.mock.calls.map(([text]) => text).join('');
  } finally {
    for (const spy of [stdout, stderr]) spy.mockRestore();
  }
}

test("the summary of a detached run has the run's findings, and not the plan's advice", async () => {
  const text = await watched('text');
  expect(text).toContain(arose.message);
  expect(text).not.toContain('backup');
});

test('JSON has every finding', async () => {
  expect(JSON.parse(await watched('json')).findings.map(({ id }) => id)).toEqual(['backup', 'not-verified']);
});
