import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { until } from '../../scripts/sandbox/until.ts';

export interface Result {
  /** Null if a signal ended it. */
  code: number | null;
  signal: NodeJS.Signals | null;
  stdout: string;
  stderr: string;
  /** Both, in the order that they came. */
  output: string;
  /** Standard output, if it is JSON. */
  json: ReturnType<typeof JSON.parse>;
}

/** Splits at spaces, except within single or double quotes. Nothing is expanded. */
export function wordsOf(command: string | string[]): string[] {
  if (Array.isArray(command)) return command;
  const words = command.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [];
  return words.map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A program that has been started. */
export class Running {
  readonly args: string[];
  readonly child: ChildProcessWithoutNullStreams;
  readonly result: Promise<Result>;
  output = '';

  constructor([file = '', ...first]: string[], args: string[], env: NodeJS.ProcessEnv, input = '') {
    this.args = args;
    this.child = spawn(file, [...first, ...args], { env, cwd: env.HOME });
    this.child.stdin.on('error', () => undefined).end(input);
    const streams = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'] as const) {
      this.child[name].setEncoding('utf8').on('data', (text: string) => {
        streams[name] += text;
        this.output += text;
      });
    }
    this.result = once(this.child, 'close').then(() => {
      const { exitCode: code, signalCode: signal } = this.child;
      return { code, signal, ...streams, output: this.output, json: parsed(streams.stdout) };
    });
  }

  get hasEnded(): boolean {
    return this.child.exitCode !== null || this.child.signalCode !== null;
  }

  signal(name: NodeJS.Signals): void {
    this.child.kill(name);
  }

  /** Waits until it has printed this, and fails if it ends first. */
  async printed(pattern: RegExp): Promise<void> {
    await until(`the program to print ${pattern}`, () => this.hasEnded || pattern.test(this.output));
    if (this.hasEnded) await this.result;
    if (!pattern.test(this.output)) throw new Error(`The program ended without printing ${pattern}:\n${this.output}`);
  }
}

/** Lines in which the program printed JavaScript's word for a value that it didn't have. */
export const linesWithMissingValues = ({ output }: Pick<Running, 'output'>): string[] =>
  output.split('\n').filter((line) => /\bundefined\b|\[object Object\]|(?<!\S)NaN/.test(line));
