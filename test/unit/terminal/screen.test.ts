import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { bundle } from '../../../scripts/build/bundle.ts';
import { openTerminal } from '../../../scripts/picture/terminal.ts';

vi.setConfig({ testTimeout: 150_000 });

const FOLDER = mkdtempSync(join(tmpdir(), 'sts-screen-'));
const PROGRAM = join(FOLDER, 'scripted-run.cjs');
const FRAME = /Ctrl-C stops safely/;
const EXIT = /exit=\d+/;

beforeAll(() => bundle(PROGRAM, join(import.meta.dirname, 'scripted-run.ts')));
afterAll(() => rmSync(FOLDER, { recursive: true }));

async function show(words: string, env = {}) {
  const terminal = await openTerminal(80, 24, { NODE: process.execPath, PROGRAM, ...env });
  onTestFinished(terminal.close);
  await terminal.type(`"$NODE" "$PROGRAM" ${words}; echo exit=$?`);
  return terminal;
}

const times = (text: string, words: string) => text.split(words).length - 1;

const pidIn = (text: string) => Number(/process (\d+)/.exec(text)?.[1]);

async function echoes(terminal) {
  const settings = execFileSync('sh', ['-c', 'stty -a < "$0"', await terminal.variable('pane_tty')]).toString();
  return !/-echo\s/.test(settings);
}

describe('in a terminal', () => {
  test('one frame survives the detail, a warning and resizing, and the scrollback is kept', async () => {
    const terminal = await show('log');
    await terminal.waitFor(/from the API server[^]*Ctrl-C stops safely/);
    expect(await terminal.variable('cursor_flag')).toBe('0');
    expect(await echoes(terminal)).toBe(false);
    await terminal.press('Enter');
    await terminal.waitFor(/Volumes +data-postgres-1/);
    await terminal.press('Enter');
    for (const columns of [120, 60, 41, 80]) {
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

  test('narrowing the window leaves nothing of a frame of 100 replicas', async () => {
    const terminal = await show('wait', { REPLICAS: '100' });
    await terminal.waitFor(FRAME);
    for (const columns of [140, 50, 80]) {
      await terminal.resize(columns, 24);
      await terminal.waitFor(new RegExp(`^migrate.{${columns - 21}}context: eu-1$`, 'm'));
    }
    await terminal.press('C-c');
    const text = await terminal.waitFor(EXIT);
    for (const words of ['context: eu-1', 'REPLICA', 'not shown', '✔ postgres-2 back in'])
      expect(times(text, words), `${words} in\n${text}`).toBe(1);
  });

  test('Ctrl-Z waits until the replica is back, and leaves no frame; in the background it reads no keys', async () => {
    const terminal = await show('log');
    const pid = pidIn(await terminal.waitFor(/process \d+[^]*Ctrl-C stops safely/));
    await terminal.press('C-z');
    expect(await terminal.waitFor(/suspending once postgres-1 is back/)).not.toContain('Stopped');
    process.kill(pid, 'SIGUSR2');
    expect(await terminal.waitFor(/Stopped[^]*\$$/)).not.toMatch(/REPLICA|serving/);
    expect(await terminal.variable('cursor_flag')).toBe('1');

    await terminal.type('bg; sleep 2; echo slept');
    await terminal.type('sleep 1; jobs; echo listed=$?');
    expect(await terminal.waitFor(/listed=0/)).toMatch(/Running[^]*listed=0/);
    await terminal.type('fg; echo back=$?');
    await terminal.waitFor(FRAME);
    await terminal.press('p');
    await terminal.waitFor(/serving · paused/);
    await terminal.press('C-c');
    expect(times(await terminal.waitFor(/back=0/), 'REPLICA')).toBe(1);
  });

  test('a job that begins in the background gets plain lines, and is not stopped', async () => {
    const text = await (await show('end & wait $!')).waitFor(EXIT);
    expect(text).toMatch(/Z postgres-2: copying$[^]*exit=0/m);
  });

  test('the question shares the window with a long plan in short, and takes corrections', async () => {
    const terminal = await show('consent', { REPLICAS: '100' });
    const window = (await terminal.waitFor(/Go on\?$/)).split('\n').slice(-23).join('\n');
    expect(window).toMatch(/Context +eu-1\n +Namespace +prod\n +Change +data: standard → fast[^]*Downtime/);
    await terminal.press('n', 'o', 'BSpace', 'BSpace');
    await terminal.type('yes');
    expect(await terminal.waitFor(EXIT)).toMatch(/\n\nGo on\? yes\nanswer=yes\./);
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
    await terminal.press('y', 'C-c');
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
    const terminal = await show('wait "$MARK"', { MARK: join(FOLDER, 'ended') });
    await terminal.waitFor(FRAME);
    await terminal.close();
    await expect.poll(() => existsSync(join(FOLDER, 'ended')), { timeout: 60_000 }).toBe(true);
  });
});

test('a closed pipe does not end the run', async () => {
  const child = spawn(process.execPath, [PROGRAM, 'end']);
  child.stdout.destroy();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
