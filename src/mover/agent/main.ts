// The program in a mover pod. docs/development/copying.md explains how it copies.
import { isMainThread, workerData } from 'node:worker_threads';
import { CONFIG_VARIABLE, OLDEST_NODE, type AgentConfig } from '../spec/agent-config.ts';
import { CopyError, failureOf } from './failure.ts';
import { Reporter } from './reporter.ts';
import type { ThreadData } from './threads.ts';

/** Loading the roles binds every C function that the agent calls, so an unfit image fails here, in any role. */
async function loadRoles(): Promise<typeof import('./roles.ts')> {
  try {
    return await import('./roles.ts');
  } catch (error) {
    const lack = process.getBuiltinModule?.('node:ffi') ? (error as Error).message : 'It has no node:ffi.';
    throw new CopyError('tools', `It has Node.js ${process.versions.node}, and needs ${OLDEST_NODE} or later. ${lack}`);
  }
}

async function runMover(): Promise<void> {
  const config = JSON.parse(process.env[CONFIG_VARIABLE] ?? '') as AgentConfig;
  const reporter = new Reporter(config.paths.result);
  process.on('uncaughtException', (error) => reporter.fail(failureOf(error)));
  process.on('SIGTERM', () => reporter.fail({ cause: 'stopped', message: 'The mover was told to stop.' }));
  reporter.enter('starting');
  const { ROLES } = await loadRoles();
  await ROLES[config.role](config, reporter);
}

if (isMainThread) void runMover();
else void loadRoles().then(({ runThread }) => runThread(workerData as ThreadData));
