import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { ensureTool } from '../../../scripts/sandbox/tools.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import { framed } from '../../../src/apps/framed.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-frame-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

/** `client` hangs in a process of its own, as a database's client might, until the file `reply` exists. */
const HANG = 'setInterval(() => (fs.existsSync("reply") || !fs.existsSync("pids")) && process.exit(), 20)';
const SETUP = `client() { /bin/sh -c 'echo $$ >>pids; exec "$0" -e "$1"' '${process.execPath}' '${HANG}'; }`;

/** What `sh` is in Debian's, Red Hat's and Alpine's images. */
const SHELLS = {
  dash: () => ['/bin/sh'],
  bash: () => ['/bin/bash'],
  busybox: async () => [await ensureTool('busybox'), 'sh'],
};

describe.each(Object.keys(SHELLS))('under %s, with no programs on PATH', (shell) => {
  async function start(script, mode = '', setup = '') {
    const cwd = fs.mkdtempSync(path.join(folder, 'run-'));
    const [file, ...applet] = await SHELLS[shell]();
    const { command, input } = framed({ name: 'test', setup: `${SETUP}\n${setup}`, script, isReadOnly: !!mode });
    const child = spawn(file, [...applet, ...command.slice(1)], {
      cwd,
      argv0: 'sh',
      env: { PATH: '/nowhere' },
    });
    child.stdin.write(input);
    const output = Promise.all([text(child.stdout), once(child, 'exit')]).then(([stdout]) => stdout);
    const has = (name) => fs.existsSync(path.join(cwd, name));
    const clients = () => (has('pids') ? (fs.readFileSync(path.join(cwd, 'pids'), 'utf8').match(/\d+/g) ?? []) : []);
    await until('the client to start', () => clients().length > 0);
    // Even a zombie counts, since it would be left to the container's process 1.
    const left = () => clients().filter((pid) => fs.existsSync(`/proc/${pid}`));
    child.stdin.on('error', () => {});
    return { stdin: child.stdin, output, has, left, reply: () => fs.writeFileSync(path.join(cwd, 'reply'), '') };
  }

  test.each([
    ['in a pipeline in a subshell', 'said=$(client | while read -r _; do :; done)', ''],
    ['in a loop', 'while :; do client; done', ''],
    ['in the background', 'client & wait', ''],
    ['in setup', '', 'token=$(client)'],
  ])(
    'a client that hangs %s is killed when the time is up, and the script goes no further',
    async (_, script, setup) => {
      const { stdin, output, has, left } = await start(`${script}\n: >further`, '', setup);
      stdin.write('\n');
      expect([await output, left(), has('further')]).toEqual(['', [], false]);
    },
  );

  test('a read-only script also ends when the plugin hangs up', async () => {
    const { stdin, output, left } = await start('client', 'read-only');
    stdin.end();
    expect([await output, left()]).toEqual(['', []]);
  });

  test.each([
    ['that changes something outlives the plugin', 'client', ''],
    ['that is uninterruptible outlives its time limit', 'uninterruptible; client', '\n'],
  ])('a script %s', async (_, script, input) => {
    const { stdin, output, reply } = await start(`${script} && echo finished`);
    stdin.end(input);
    await new Promise((resolve) => setTimeout(resolve, 200));
    reply();
    expect(await output).toBe('finished\nsts-exit=0\n');
  });
});

test('a script that arrives in part is not run, and its length does not lengthen the command', async () => {
  const { command, input } = framed({
    name: 'test',
    setup: '#'.repeat(20_000),
    script: 'echo role=x',
    isReadOnly: true,
  });
  const run = (sent: string) => {
    const child = spawn('/bin/sh', command.slice(1));
    if (sent === input) child.stdin.write(sent);
    else child.stdin.end(sent);
    return text(child.stdout);
  };
  expect([await run(input), await run(input.slice(0, -1))]).toEqual(['role=x\nsts-exit=0\n', '']);
  expect(command.join(' ').length).toBeLessThan(300);
});

test('a credential never leaves the container, whether it came from a variable or a file', async () => {
  const env = { A_PASSWORD: 'a*b [c]', B_PASSWORD_FILE: path.join(folder, 'password') };
  fs.writeFileSync(env.B_PASSWORD_FILE, 'from-a-file');
  const { command, input } = framed({
    name: 'test',
    setup: 'export CLIENT_PASSWORD="$(secret NONE B_PASSWORD)"; echo "$A_PASSWORD"',
    script:
      'echo healthy=no; echo "note=$A_PASSWORD is wrong"; echo "so is $CLIENT_PASSWORD" >&2; echo harmless; exit 3',
    isReadOnly: true,
  });
  const child = spawn('/bin/sh', command.slice(1), { env });
  child.stdin.write(input);
  const withheld = 'note=(withheld, since it has a credential)\n';
  expect(await text(child.stdout)).toBe(`healthy=no\n${withheld}${withheld}harmless\nsts-exit=3\n`);
});
