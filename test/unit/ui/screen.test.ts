import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openTerminal } from '../../../scripts/picture/terminal.ts';

vi.setConfig({ testTimeout: 150_000 });

const PROGRAM = join(import.meta.dirname, 'scripted-run.ts');
const FRAME = /Ctrl-C stops safely/;
const EXIT = /exit=\d+/;

async function show(words: string, env = {}) {
  const terminal = await openTerminal(80, 24, { NODE: process.execPath, PROGRAM, ...env });
  onTestFinished(terminal.close);
  await terminal.type(`"$NODE" "$PROGRAM" ${words}; echo exit=$?`);
  return terminal;
}

const times = (text: string, words: string) => text.split(words).length - 1;

async function echoes(terminal) {
  const settings = execFileSync('sh', ['-c', 'stty -a < "$0"', await terminal.variable('pane_tty')]).toString();
  return !/-echo\s/.test(settings);
}

describe('in a terminal', () => {
  test('one frame survives Enter, a warning and resizing, and the scrollback is kept', async () => {
    const terminal = await show('log');
    await terminal.waitFor(/from the API server[^]*Ctrl-C stops safely/);
    expect(await terminal.variable('cursor_flag')).toBe('0');
    expect(await echoes(terminal)).toBe(false);
    await terminal.press('Enter', 'Enter');
    for (const columns of [120, 60, 80]) {
      await terminal.resize(columns, 24);
      await terminal.waitFor(new RegExp(`^migrate.{${columns - 21}}context: eu-1$`, 'm'));
    }
    await terminal.press('C-c');
    const text = await terminal.waitFor(EXIT);
    for (const words of [
      'Undo',
      'migrate  prod',
      'REPLICA',
      '✔ postgres-2 done',
      'from the API server',
      '• two',
      'Done:',
    ]) {
      expect(times(text, words), `${words} in\n${text}`).toBe(1);
    }
    expect(await terminal.variable('cursor_flag')).toBe('1');
  });

  test('the view stays up after Ctrl-C, and an abrupt exit puts the terminal back', async () => {
    const terminal = await show('hang; stty -a');
    await terminal.waitFor(FRAME);
    await terminal.press('C-c');
    await terminal.waitFor(/stopping safely/);
    await terminal.press('C-c');
    expect(await terminal.waitFor(EXIT)).toMatch(/\secho\s/);
    expect(await terminal.variable('cursor_flag')).toBe('1');
  });

  test('a question in the middle of a run is not answered by earlier keys', async () => {
    const terminal = await show('ask');
    await terminal.waitFor(FRAME);
    await terminal.press('Enter', 'C-c');
    expect(await terminal.waitFor(/\[y\/N\]/)).not.toContain('REPLICA');
    await terminal.type('y');
    const text = await terminal.waitFor(EXIT);
    expect(text).toMatch(/Restart postgres-1\? \[y\/N\] y\n.* agreed: true/);
    expect(times(text, 'REPLICA')).toBe(1);
  });

  test('escapes from the cluster do nothing, and NO_COLOR leaves no colour', async () => {
    const terminal = await show('wait', { NO_COLOR: '1' });
    expect(await terminal.waitFor(/cluster:[^]*stops safely/)).toMatch(/^\$ .*PROGRAM[^]*cluster: a b\n/);
    expect(await terminal.variable('pane_title')).not.toBe('title');
    expect(await terminal.painted()).not.toContain('\x1b');
  });

  test('CI gets plain lines even on a terminal', async () => {
    const text = await (await show('end', { CI: 'true' })).waitFor(EXIT);
    expect(text).toMatch(/^\d{4}-.*Z postgres-2: copying$/m);
    expect(text).not.toContain('REPLICA');
  });

  test('the run goes on to its end after the terminal hangs up', async () => {
    const folder = mkdtempSync(join(tmpdir(), 'sts-hangup-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const terminal = await show('wait "$MARK"', { MARK: join(folder, 'ended') });
    await terminal.waitFor(FRAME);
    await terminal.close();
    await expect.poll(() => existsSync(join(folder, 'ended')), { timeout: 60_000 }).toBe(true);
  });
});

test('a closed pipe does not end the run', async () => {
  const child = spawn(process.execPath, [PROGRAM, 'end']);
  child.stdout.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
