import assert from 'node:assert/strict';
import { pathOf } from '../../scripts/sandbox/api.ts';
import { containerProcesses, killAll } from '../../scripts/sandbox/processes.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { FaultProxy, Match, Moment, Request } from './fault-proxy.ts';
import type { RunOptions, World } from './world.ts';

/** The pod that a runner's request came from. */
export function senderOf({ authorization = '' }: Request): { namespace: string; name: string; uid: string } {
  const claims = JSON.parse(Buffer.from(authorization.split('.')[1] ?? '', 'base64url').toString())['kubernetes.io'];
  return { namespace: claims.namespace, ...claims.pod };
}

export const podPath = ({ namespace, name }: { namespace: string; name: string }) => pathOf('pods', namespace, name);

/** `via` is for the command. It has the runner that the command starts talk through `runner`. */
export async function runnerProxies(world: World): Promise<{ via: FaultProxy; runner: FaultProxy }> {
  const tls = await world.needsSandbox().clientCertificate('/CN=proxy');
  const [via, runner] = [await world.proxy(), await world.proxy({ ...tls, ca: '' })];
  via.mutate = ({ method, path, body }) => {
    if (method !== 'POST' || !/\/jobs\b/.test(path)) return undefined;
    const job = JSON.parse(body);
    job.spec.template.spec.containers[0].env.push({ name: 'KUBERNETES_SERVICE_PORT', value: new URL(runner.url).port });
    return JSON.stringify(job);
  };
  return { via, runner };
}

export const processesOf = (world: World, uid: string) => containerProcesses(world.needsSandbox().dir, uid);

/** Ends the process that sends the request, as the kernel does one that is out of memory. */
export const killRunner = (world: World, runner: FaultProxy, moment: Moment, match: Match, times = 1) =>
  runner.killWith(moment, match, (request) => killAll(processesOf(world, senderOf(request).uid)), times);

/** Runs a command with --detach, and resolves to its runner. */
export async function detach(world: World, command: string, options?: RunOptions) {
  const { code, json, output } = await world.run(`${command} --detach -o json`, options);
  assert.deepEqual([code, json?.outcome], [0, 'detached'], output);
  return json.runner;
}

export async function ends(world: World, code: number, name = 'db') {
  const result = await world.run(`status ${name} --watch --last-run`);
  assert.equal(result.code, code, result.output);
  return result;
}

/** Its namespace goes last. */
export const expectRunnerGone = (world: World, { namespace }: { namespace: string }) =>
  until('the runner to be gone', async () => !(await world.api.find(pathOf('namespaces', undefined, namespace))), 180);
