import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { styleText } from 'node:util';

export class Interrupted extends Error {}

const TERMINAL_SETTINGS = ['TERM', 'COLORTERM', 'NO_COLOR', 'FORCE_COLOR', 'CI', 'LANG', 'LC_ALL', 'TZ'];

/** Narrates, and runs commands on the user's own terminal. After a signal, its next step throws Interrupted. */
export class Presenter {
  isInterrupted = false;
  #child?: ChildProcess;
  #abandon?: (reason: Interrupted) => void;

  constructor() {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => this.#interrupt());
    for (const stream of [process.stdout, process.stderr]) stream.on('error', () => this.#interrupt());
  }

  /** Stops waiting for `work` at a signal, unless a command is running, which gets to stop safely first. */
  untilInterrupted(work: Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#abandon = reject;
      work.then(resolve, reject);
    });
  }

  say(text: string): void {
    if (this.isInterrupted) throw new Interrupted();
    console.log(`\n${styleText('bold', text)}`);
  }

  async run(command: string, env: NodeJS.ProcessEnv): Promise<void> {
    if (this.isInterrupted) throw new Interrupted();
    console.log(styleText('cyan', `$ ${command}`));
    const [file = '', ...args] = command.split(' ');
    const terminal = Object.fromEntries(TERMINAL_SETTINGS.map((name) => [name, process.env[name]]));
    this.#child = spawn(file, args, { stdio: 'inherit', env: { ...terminal, ...env } });
    const [code, signal] = (await once(this.#child, 'exit')) as [number | null, string | null];
    this.#child = undefined;
    if (code === 130 || this.isInterrupted) throw new Interrupted();
    if (code !== 0) throw new Error(`${command} ended with ${code ?? signal}.`);
  }

  /**
   * A terminal sends Ctrl-C to the command directly. Other signals reach only us, so they are forwarded shortly after.
   */
  #interrupt(): void {
    this.isInterrupted = true;
    if (!this.#child) this.#abandon?.(new Interrupted());
    setTimeout(() => this.#child?.kill('SIGTERM'), 3000).unref();
  }
}
