import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachmentsOf, requestsInSequence } from '../../test/support/outage.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { bytesOf } from '../../src/model/quantity.ts';
import type { SetOptions } from '../../test/support/ledger-app.ts';
import { median, ratio, secondsOf, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded, watchDowntimes } from './in-world.ts';

interface Way {
  name: string;
  set?: SetOptions;
  flags: string;
}

const LATENCY_MS = 150;
const MANY_FILES = 50_000;

/** The median of three, and how long the StatefulSet was absent each time. */
async function resizing(world: World, replicas: number): Promise<{ seconds: number; absences: number[] }> {
  await world.statefulSet({ replicas, parallel: true });
  const [times, absences]: [number[], number[]] = [[], []];
  let goneAt = 0;
  world.watcher.sets.onChange((set, before) => {
    if (!set) goneAt = performance.now();
    else if (!before && goneAt > 0) absences.push((performance.now() - goneAt) / 1000);
  });
  for (let round = 0; round < 3; round++) {
    times.push(await secondsOf(async () => succeeded(await world.run(`resize db --size +64Mi ${AGREED}`))));
  }
  return { seconds: median(times), absences };
}

/** The sandbox's snapshot is a copy, so the volume's file has holes, which makes that nearly instant. */
const bySnapshot = (size: string): Way => ({
  name: `by snapshot, of ${size}B`,
  set: { size, onStart: `truncate -s ${bytesOf(size) / 2n} /data/table` },
  flags: '--strategy snapshot',
});

async function downtime(world: World, { name, set, flags }: Way): Promise<Figure> {
  await world.statefulSet({ parallel: true, ...set });
  const downtimes = watchDowntimes(world);
  for (const pod of ['db-2', 'db-1', 'db-0']) {
    await world.deletePod(pod);
    await world.ready();
  }
  // Use the quickest plain restart: some take a second longer, which would make the plugin's overhead look smaller.
  const plain = Math.min(...downtimes.splice(0));
  succeeded(await world.run(`migrate db --to-class fast ${flags} ${AGREED}`));
  const ours = median(downtimes);
  const from = `${ours.toFixed(2)} s − ${plain.toFixed(2)} s`;
  return {
    measure: `A replica's downtime ${name}, less a plain restart`,
    value: ours - plain,
    unit: 's',
    from,
  };
}

async function distantOutage(world: World): Promise<Figure[]> {
  const slowly = { attachSeconds: '5', detachSeconds: '5' };
  const [from, to] = [await world.storageClass(slowly), await world.storageClass(slowly)];
  await world.statefulSet({ replicas: 1, class: from });
  const via = await world.proxy();
  via.delay(LATENCY_MS);
  let before: Awaited<ReturnType<typeof attachmentsOf>> = {};
  via.pause('before', /^POST \S+\/eviction/, async () => (before = await attachmentsOf(world)));
  const { stderr, json } = succeeded(await world.run(`migrate db --to-class ${to} -v 1 ${AGREED}`, { via }));
  const { name } = (await world.volume('data-db-0')).metadata;
  const isKept = (await attachmentsOf(world))[name] === before[name];
  const [
    {
      downtimeSeconds,
      expectedDowntimeSeconds: { low, high },
    },
  ] = json.replicas;
  return [
    {
      measure: 'Requests in sequence from eviction to release',
      ...{ value: requestsInSequence(stderr), unit: '' },
      from: `${LATENCY_MS} ms a request: down ${downtimeSeconds} s, promised ${low} to ${high} s`,
    },
    {
      measure: "The new disk's attaches and detaches in an outage on one node",
      ...{ value: isKept ? 0 : 2, unit: '', from: 'its VolumeAttachment, before and after' },
    },
  ];
}

async function peakMemory(world: World, files: number): Promise<Figure> {
  await world.statefulSet({ replicas: 1, size: '2Gi' });
  await world.shell(`mkdir /data-db-0/many; cd /data-db-0/many; seq ${files} | xargs touch`, { claims: ['data-db-0'] });
  const running = world.start(`migrate db --to-class fast ${AGREED}`);
  let kibibytes = 0;
  while (!running.hasEnded) {
    const status = readFileSync(`/proc/${running.child.pid}/status`, 'utf8');
    kibibytes = Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? kibibytes);
    await sleep(100);
  }
  succeeded(await running.result);
  const measure = `The plugin's peak memory in a migration of ${files.toLocaleString('en')} files`;
  return { measure, value: (kibibytes * 1024) / 1e6, unit: 'MB', from: 'resident high-water mark' };
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  try {
    const figures: Figure[] = [];
    for (const way of [{ name: 'by a copy', flags: '' }, bySnapshot('64Mi'), bySnapshot('1Ti')]) {
      figures.push(await inWorld(stage, (world) => downtime(world, way)));
    }
    figures.push(...(await inWorld(stage, distantOutage)));
    for (const files of [100, MANY_FILES]) figures.push(await inWorld(stage, (world) => peakMemory(world, files)));
    const few = await inWorld(stage, (world) => resizing(world, 3));
    const many = await inWorld(stage, (world) => resizing(world, 30));
    const absences = [...few.absences, ...many.absences];
    const from = `the longest of ${absences.length}`;
    return [
      ...figures,
      ratio('An online resize of 30 replicas ÷ one of 3', many.seconds, few.seconds),
      { measure: "The StatefulSet's absence", value: Math.max(...absences), unit: 's', from },
    ];
  } finally {
    await close();
  }
}
