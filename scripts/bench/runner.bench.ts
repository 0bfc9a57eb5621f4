// What losing the runner, or a distant user, adds to an outage; and the runner's memory.
import { readFileSync } from 'node:fs';
import type { FaultProxy, Request } from '../../test/support/fault-proxy.ts';
import { killRunner, podPath, processesOf, runnerProxies, senderOf } from '../../test/support/runner.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { median, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded, watchDowntimes } from './in-world.ts';

const LATENCY_MS = 150;
const MID_SWAP = /^DELETE \S+\/persistentvolumeclaims\/data-db-\d/;

type Disturbance = (world: World, proxies: { via: FaultProxy; runner: FaultProxy }) => unknown;

const deleting =
  (options: object): Disturbance =>
  (world, { runner }) =>
    runner.pause('after', MID_SWAP, (request) => world.api.delete(podPath(senderOf(request)), options));

/** From then on, the pod's requests get no answer. */
const cuttingOff =
  (meanwhile: (world: World, request: Request) => unknown): Disturbance =>
  (world, { runner }) =>
    runner.killWith('after', MID_SWAP, (request) => {
      const isLost = (each: Request): boolean => senderOf(each).uid === senderOf(request).uid;
      runner.killWith('before', isLost, () => new Promise(() => {}), Infinity);
      return meanwhile(world, request);
    });

const LOSSES: [how: string, Disturbance][] = [
  ['killed', (world, { runner }) => killRunner(world, runner, 'after', MID_SWAP)],
  ['evicted', deleting({})],
  [
    'deleted by force',
    cuttingOff((world, request) => world.api.delete(podPath(senderOf(request)), { gracePeriodSeconds: 0 })),
  ],
  ['cut off with its node', cuttingOff(() => {})],
];

/** Each replica's downtime in a detached migration, with the user watching. */
async function downtimes(world: World, replicas: number, disturb: Disturbance): Promise<number[]> {
  await world.statefulSet({ replicas, parallel: true });
  const [seen, proxies] = [watchDowntimes(world), await runnerProxies(world)];
  disturb(world, proxies);
  const { via } = proxies;
  succeeded(await world.run(`migrate db --to-class fast --detach ${AGREED}`, { via }));
  succeeded(await world.run('status db --watch --last-run', { via }));
  await world.verify();
  return seen;
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  try {
    let peak = 0;
    const measureMemory: Disturbance = (world, { runner }) =>
      runner.pause('before', /^DELETE \S+\/clusterroles/, (request) => {
        const [pid] = processesOf(world, senderOf(request).uid);
        peak = (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) * 1024) / 1e6;
      });
    const plain = median(await inWorld(stage, (world) => downtimes(world, 3, measureMemory)));
    const added = (measure: string, seconds: number): Figure => ({
      measure,
      ...{ value: seconds - plain, unit: 's' },
      from: `${seconds.toFixed(2)} s − ${plain.toFixed(2)} s`,
    });
    const figures: Figure[] = [];
    for (const [how, disturb] of LOSSES) {
      const [first = NaN] = await inWorld(stage, (world) => downtimes(world, 1, disturb));
      figures.push(added(`Added to an outage by a runner that is ${how}`, first));
    }
    const distant = median(await inWorld(stage, (world) => downtimes(world, 3, (_, { via }) => via.delay(LATENCY_MS))));
    return [
      ...figures,
      added(`Added by a link of ${LATENCY_MS} ms to the user`, distant),
      { measure: "The runner's peak memory", value: peak, unit: 'MB', from: 'Resident high-water mark' },
    ];
  } finally {
    await close();
  }
}
