import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ensureTool } from '../sandbox/tools.ts';

const PATIENCE_MS = 240_000;

/** A shell in a real terminal: a tmux server of its own, with a private socket and no configuration. */
export interface Terminal {
  /** Types a line and presses Enter. */
  type(line: string): Promise<void>;
  /** In tmux's spelling, such as `C-c`. */
  press(...keys: string[]): Promise<void>;
  /** The scrollback and the screen. */
  text(): Promise<string>;
  /** The same, with the escape sequences for its colours. */
  painted(): Promise<string>;
  /** Resolves to the text once it matches. */
  waitFor(pattern: RegExp): Promise<string>;
  /** One of tmux's format variables, such as `cursor_flag`. */
  variable(name: string): Promise<string>;
  resize(columns: number, rows: number): Promise<void>;
  /** Closes the terminal, which sends SIGHUP to whatever runs in it. */
  close(): Promise<void>;
}

export async function openTerminal(columns: number, rows: number, env: NodeJS.ProcessEnv = {}): Promise<Terminal> {
  const folder = await mkdtemp(join(tmpdir(), 'sts-tmux-'));
  const program = await ensureTool('tmux');
  const unset = { CI: undefined, NO_COLOR: undefined, FORCE_COLOR: undefined, TMUX: undefined };
  const options = { env: { ...process.env, ...unset, LC_ALL: 'C.UTF-8', PS1: '$ ', HISTFILE: '', ...env } };
  const tmux = async (...words: string[]): Promise<string> =>
    (await promisify(execFile)(program, ['-u', '-f', '/dev/null', '-S', join(folder, 'socket'), ...words], options))
      .stdout;
  const capture = async (...flags: string[]): Promise<string> =>
    (await tmux('capture-pane', '-p', '-S', '-', ...flags)).trimEnd();
  const size = (x: number, y: number): string[] => ['-x', String(x), '-y', String(y)];

  await tmux('new-session', '-d', ...size(columns, rows), 'env', 'PS1=$ ', 'bash', '--noprofile', '--norc');
  const terminal: Terminal = {
    async type(line) {
      await tmux('send-keys', '-l', '--', line);
      await terminal.press('Enter');
    },
    press: async (...keys) => void (await tmux('send-keys', ...keys)),
    text: () => capture(),
    painted: () => capture('-e'),
    async waitFor(pattern) {
      const deadline = Date.now() + PATIENCE_MS;
      for (;;) {
        const text = await capture();
        if (pattern.test(text)) return text;
        if (Date.now() > deadline) throw new Error(`The terminal never showed ${pattern}:\n${text}`);
        await sleep(250);
      }
    },
    variable: async (name) => (await tmux('display-message', '-p', `#{${name}}`)).trim(),
    resize: async (x, y) => void (await tmux('resize-window', ...size(x, y))),
    async close() {
      await tmux('kill-server').catch(() => {});
      await rm(folder, { recursive: true, force: true });
    },
  };
  await terminal.waitFor(/^\$/);
  return terminal;
}
