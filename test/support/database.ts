import assert from 'node:assert/strict';
import fs from 'node:fs';
import { pullImage } from '../../scripts/sandbox/images.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { Labels, PodSpec } from '../../src/model/objects.ts';
import type { World } from './world.ts';

type Container = PodSpec['containers'][number];

/** A container's command from a file. Kubernetes would expand its `$(...)`. */
export const scriptCommand = (file: string): string[] => [
  'bash',
  '-c',
  fs.readFileSync(file, 'utf8').replaceAll('$', () => '$$'),
  file,
];

export const envOf = (values: Labels): NonNullable<Container['env']> => [
  { name: 'POD_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
  { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
  ...Object.entries(values).map(([name, value]) => ({ name, value })),
];

export interface Servers {
  name?: string;
  replicas?: number;
  /** The first mounts the claim at /data. */
  containers: Container[];
  size?: string;
  pod?: Partial<PodSpec>;
  labels?: Labels;
  /** In place of one StatefulSet called `name`: several, each with `replicas` pods, that share its Service. */
  sets?: string[];
}

/** A StatefulSet whose pods all start at once, and have names while they aren't Ready. Resolves once they are. */
export async function startServers(world: World, servers: Servers): Promise<void> {
  const { name = 'db', replicas = 3, containers, size = '1Gi', pod } = servers;
  world.needsSandbox();
  // A node would fetch them too, but in silence, and against the clock of the waits.
  for (const { image = '' } of containers) await pullImage(image);
  const labels = { app: name, ...servers.labels };
  const [first, ...others] = containers as [Container, ...Container[]];
  const server = { ...first, volumeMounts: [...(first.volumeMounts ?? []), { name: 'data', mountPath: '/data' }] };
  const service = { clusterIP: 'None', publishNotReadyAddresses: true, selector: { app: name } };
  await world.api.create(world.path('services'), { metadata: { name }, spec: service });
  const claim = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'standard',
    resources: { requests: { storage: size } },
  };
  const { sets = [name] } = servers;
  for (const set of sets) {
    const own = { app: name, ...(servers.sets && { set }) };
    await world.api.create(world.path('statefulsets'), {
      metadata: { name: set, labels },
      spec: {
        ...{ replicas, serviceName: name, podManagementPolicy: 'Parallel', selector: { matchLabels: own } },
        template: {
          metadata: { labels: { ...own, ...labels } },
          spec: world.confine({ containers: [server, ...others], ...pod }),
        },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      },
    });
  }
  for (const set of sets) await world.ready(set);
}

export async function runIn(world: World, pod: string, command: string[]): Promise<string> {
  const { code, stdout, output } = await world.exec(['kubectl', 'exec', pod, '--', ...command]);
  assert.equal(code, 0, `${command.join(' ')} failed in ${pod}:\n${output}`);
  return stdout;
}

export interface Write {
  key: string;
  /** Seconds since the epoch. */
  at: number;
}

/** A pod that writes until /tmp/stop exists, and logs `ack KEY SECONDS` for each write that was acknowledged. */
export class Client {
  readonly #world: World;
  readonly name: string;

  private constructor(world: World, name: string) {
    this.#world = world;
    this.name = name;
  }

  static async start(
    world: World,
    container: Container,
    name = 'db-writer',
    pod: Partial<PodSpec> = {},
  ): Promise<Client> {
    const spec = { restartPolicy: 'Never', terminationGracePeriodSeconds: 0, containers: [container], ...pod };
    await world.api.create(world.path('pods'), { metadata: { name }, spec });
    await until('the writer to start', async () => (await world.pod(name)).status?.phase === 'Running');
    const client = new Client(world, name);
    await client.writing();
    return client;
  }

  async acknowledged(): Promise<Write[]> {
    const log = await this.#world.api.text(`${this.#world.path('pods', this.name)}/log`);
    return [...log.matchAll(/^ack (\S+) ([\d.]+)$/gm)].map(([, key = '', at]) => ({ key, at: Number(at) }));
  }

  /** Waits for one more acknowledgement. */
  async writing(): Promise<void> {
    const { length } = await this.acknowledged();
    await until('a write to be acknowledged', async () => (await this.acknowledged()).length > length);
  }

  /** Returns all that was acknowledged. Fails if writes no longer succeed. */
  async stop(): Promise<Write[]> {
    await this.writing();
    await runIn(this.#world, this.name, ['touch', '/tmp/stop']);
    await until('the writer to stop', async () => (await this.#world.pod(this.name)).status?.phase === 'Succeeded');
    return this.acknowledged();
  }
}

/** Gives a replica the time to apply the last of them. */
export async function expectWritesOn(
  replica: string,
  writes: Write[],
  keysOn: (replica: string) => Promise<string[]>,
): Promise<void> {
  assert.ok(writes.length > 0, 'no write was ever acknowledged');
  let missing = writes;
  const hasAll = async (): Promise<boolean> => {
    const stored = new Set(await keysOn(replica));
    return (missing = writes.filter(({ key }) => !stored.has(key))).length === 0;
  };
  await until('the writes', hasAll, 20).catch((error: unknown) => {
    assert.fail(`${replica} lacks ${missing.length} of ${writes.length} acknowledged writes: ${String(error)}`);
  });
}

/** In seconds, of the gaps that end after `since`. */
export const longestGap = (writes: Write[], since: number): number =>
  Math.max(...writes.slice(1).map(({ at }, index) => (at > since ? at - (writes[index]?.at ?? at) : 0)));
