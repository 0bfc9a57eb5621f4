import type { Address } from '../../model/command-line.ts';
import type { RunEvent } from '../../model/events.ts';
import type { RunResult } from '../../model/outcome.ts';

/** With `manifests`, stdout is left to the caller. */
export type Format = 'text' | 'json' | 'yaml' | 'manifests';

export interface Follower {
  emit(event: RunEvent): void;
  /** Whether the user wants no further replica stopped for now. */
  isPaused(): boolean;
  /** Leaves the last frame in the scrollback, and the terminal as it was. */
  stop(): Promise<void>;
}

/** A follower that can share the terminal. */
export interface Display extends Follower {
  print(lines: string[]): void;
  /** Prints nothing while a question is asked. */
  aside<T>(ask: () => Promise<T>): Promise<T>;
}

/** All that a changing command shows. With `json` or `yaml`, stdout gets one document and the rest goes to stderr. */
export interface Output {
  /** Whether there is a person to ask. */
  readonly interactive: boolean;
  /** The plan and its findings, before anything changes. */
  plan(proposal: RunResult, connectionFlags: Address['connectionFlags']): void;
  /**
   * `confirm` and `askText` also work while a run is followed. Ctrl-C at a prompt raises SIGINT, and the signal ends
   * the prompt.
   */
  confirm(question: string, signal: AbortSignal): Promise<boolean>;
  askText(prompt: string, signal: AbortSignal): Promise<string>;
  /** A line outside a run, such as a wait for the lock. */
  say(message: string): void;
  /** `elsewhere` is given for a run in another process, which is only watched here. */
  follow(proposal: RunResult, elsewhere?: { startedAt: number }): Promise<Follower>;
  /** Called once, last: the closing summary, the refusal or the failure. It doesn't repeat a plan already shown. */
  finish(result: RunResult): void;
}
