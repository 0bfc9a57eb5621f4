import { setTimeout as sleep } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import type { AgentConfig } from '../../spec/agent-config.ts';
import { CopyError, errorFrom, failureOf } from '../failure.ts';
import type { Answer } from '../link/tls.ts';
import type { Method, Request, TargetRequests } from '../messages.ts';
import { sharedState, startThread, THREADS, type Shared } from '../threads.ts';
import type { Tasks } from './tasks.ts';
import type { PassState } from './thread-context.ts';

/** A new NetworkPolicy can take a moment to apply. */
const FIRST_CONNECTION_MS = 12_000;

/** A source's threads, each with its own connection to the new volume. One is started only when all others are busy. */
export class Streams {
  state: PassState = { session: 0, isWarm: false, keepsOwners: true };
  readonly #shared: Shared;
  readonly #idle: Worker[] = [];
  readonly #waiting: ((thread: Worker) => void)[] = [];
  readonly #answers = new Map<Worker, (answer: Answer) => void>();
  #started = 0;

  constructor(config: AgentConfig) {
    this.#shared = sharedState(config);
  }

  #start(): Worker {
    const thread = startThread({ ...this.#shared, thread: ++this.#started });
    return thread.on('message', (answer: Answer) => this.#answers.get(thread)?.(answer));
  }

  #take(): Worker | Promise<Worker> {
    const idle = this.#idle.pop();
    if (idle) return idle;
    if (this.#started < THREADS) return this.#start();
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  /** A task that is still waiting for a thread when `signal` aborts is not run. */
  async run<Name extends keyof Tasks>(
    name: Name,
    argument: Parameters<Tasks[Name]>[1],
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Tasks[Name]>>> {
    const { state } = this;
    const thread = await this.#take();
    try {
      signal?.throwIfAborted();
      thread.postMessage({ name, argument, state });
      const answer = await new Promise<Answer>((resolve) => this.#answers.set(thread, resolve));
      if ('failure' in answer) throw errorFrom(answer.failure);
      return answer.value as never;
    } finally {
      const next = this.#waiting.shift();
      if (next) next(thread);
      else this.#idle.push(thread);
    }
  }

  ask<M extends Method>(method: M, argument: Request<M>['argument']): Promise<ReturnType<TargetRequests[M]>> {
    return this.run('ask', { method, argument }) as Promise<ReturnType<TargetRequests[M]>>;
  }

  async begin(isWarm: boolean): Promise<void> {
    this.state = { ...this.state, isWarm, session: await this.ask('begin', undefined) };
  }

  async connect(): Promise<void> {
    for (const giveUpAt = performance.now() + FIRST_CONNECTION_MS; ; await sleep(1000)) {
      try {
        return await this.begin(false);
      } catch (error) {
        const { cause, message } = failureOf(error);
        if (cause !== 'transfer') throw error;
        if (performance.now() > giveUpAt) throw new CopyError('unreachable', message);
      }
    }
  }
}
