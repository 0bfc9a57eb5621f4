// The work of a source's threads. Each task reads from the old volume, and makes the new one match it.
import fs from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { failureOf } from '../failure.ts';
import type { Answer } from '../link/tls.ts';
import type { Request } from '../messages.ts';
import { syncFilesystem } from '../system/libc.ts';
import type { ThreadData } from '../threads.ts';
import { copySlice, extentsOf, finishLarge, openLarge } from './large-tasks.ts';
import { copySmall, finishDirectories } from './small-tasks.ts';
import { ThreadContext, type PassState } from './thread-context.ts';

const TASKS = {
  ask: (context: ThreadContext, { method, argument }: Omit<Request, 'session'>): Promise<unknown> =>
    context.ask(method, argument),
  flushSource: ({ config, source }: ThreadContext, _: undefined): void =>
    config.isBlock ? fs.fsyncSync(source.fd) : syncFilesystem(source.fd),
  ...{ copySmall, finishDirectories, openLarge, copySlice, finishLarge, extentsOf },
};

export type Tasks = typeof TASKS;

interface TaskMessage {
  name: keyof Tasks;
  argument: never;
  state: PassState;
}

/** The main thread sends the next task only after the answer to the last one. */
export function serveTasks(data: ThreadData): void {
  let context: ThreadContext | undefined;
  async function answer({ name, argument, state }: TaskMessage): Promise<Answer> {
    try {
      context ??= new ThreadContext(data);
      context.state = state;
      return { value: await TASKS[name](context, argument) };
    } catch (error) {
      return { failure: failureOf(error) };
    }
  }
  parentPort?.on('message', (task: TaskMessage) => void answer(task).then((result) => parentPort?.postMessage(result)));
}
