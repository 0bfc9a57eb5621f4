import { spawn } from 'node:child_process';
import { once } from 'node:events';
import os from 'node:os';
import { pipeline } from 'node:stream/promises';
import { shellWord } from '../../../../src/model/command-line.ts';
import type { Runtime } from '../../layout.ts';
import { withOutputPipes } from '../output-pipes.ts';
import type { ContainerProcess } from '../process.ts';
import type { ExecRequest, Session } from './session.ts';

/** Runs a command among a container's files and processes, and returns its exit code once all output is sent. */
export async function runSession(
  runtime: Runtime,
  container: ContainerProcess,
  request: ExecRequest,
  session: Session,
): Promise<number> {
  const entering = await container.commandLineFor(request.command);
  const [file = '', ...args] = request.tty
    ? [runtime.script, '--quiet', '--flush', '--return', '--command', entering.map(shellWord).join(' '), '/dev/null']
    : entering;
  const env = { ...container.env, ...(request.tty && { SHELL: '/bin/sh', TERM: 'xterm' }) };
  const { child, outputs } = await withOutputPipes(2, (writers) =>
    spawn(file, args, { env, stdio: [request.stdin ? 'pipe' : 'ignore', ...writers] }),
  );
  // The command may end without reading its input.
  if (child.stdin) session.stdin.pipe(child.stdin.on('error', () => undefined));
  const sending = outputs.map((output, index) => pipeline(output, index === 0 ? session.stdout : session.stderr));
  await Promise.all([once(child, 'exit'), ...sending]);
  return child.exitCode ?? 128 + os.constants.signals[child.signalCode ?? 'SIGKILL'];
}
