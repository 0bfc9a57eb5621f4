import path from 'node:path';
import { until } from '../../../scripts/sandbox/until.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { recoverySwitch, SLOW_RECOVERY_ENV } from '../recovery-switch.ts';
import type { SlowRecovery } from '../slow-recovery.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/redis:1';
const PORT = '6390';
/** Each shard's set of writes, and the slots that include it. */
const SHARDS = [
  { set: 'b', slots: ['0', '5460'] },
  { set: 'c', slots: ['5461', '10922'] },
  { set: 'a', slots: ['10923', '16383'] },
];
/** db-0, db-1 and db-5 begin as masters, so the order of the ordinals doesn't put the masters last. */
const PAIRS = [
  ['db-0', 'db-3'],
  ['db-1', 'db-4'],
  ['db-5', 'db-2'],
];
const NODES = PAIRS.flat().sort();

const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));

/** A real Redis Cluster of three masters with a replica each, under a client that writes to every shard. */
export class RedisCluster {
  readonly password: string;
  readonly recovery: SlowRecovery;
  client!: Client;
  readonly #world: World;

  private constructor(world: World) {
    this.#world = world;
    this.password = `secret-${world.namespace}`;
    this.recovery = recoverySwitch(world, async (pod) => /master_link_status:up/.test(await this.cli(pod, 'info')));
  }

  static async start(world: World): Promise<RedisCluster> {
    const redis = new RedisCluster(world);
    const { password } = redis;
    await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData: { password } });
    const server = {
      // Bitnami's chart names the container after the release.
      ...{ name: 'db', image: IMAGE, command: script('server.sh') },
      env: [...envOf({ REDIS_PASSWORD_FILE: '/secrets/password', REDIS_PORT_NUMBER: PORT }), SLOW_RECOVERY_ENV],
      volumeMounts: [{ name: 'secrets', mountPath: '/secrets' }],
      readinessProbe: { tcpSocket: { port: Number(PORT) }, periodSeconds: 1 },
    };
    const pod = { volumes: [{ name: 'secrets', secret: { secretName: 'db' } }] };
    await startServers(world, { replicas: NODES.length, containers: [server], pod });
    await redis.#form();

    const sets = SHARDS.map(({ set }) => set).join(' ');
    const env = envOf({ SETS: sets, SEEDS: NODES.map((each) => `${each}.db`).join(' '), PORT, PASSWORD: password });
    redis.client = await Client.start(world, { name: 'writer', image: IMAGE, command: script('writer.sh'), env });
    return redis;
  }

  async #form(): Promise<void> {
    const first = (await this.#world.pod('db-0')).status?.podIP ?? '';
    for (const pod of NODES.slice(1)) await this.cli(pod, 'cluster', 'meet', first, PORT);
    for (const [index, [master = '', replica = '']] of PAIRS.entries()) {
      await this.cli(master, 'cluster', 'addslotsrange', ...(SHARDS[index]?.slots ?? []));
      const id = (await this.cli(master, 'cluster', 'myid')).trim();
      await until(`${replica} to follow`, async () =>
        (await this.cli(replica, 'cluster', 'replicate', id)).startsWith('OK'),
      );
    }
    const seesAll = `cli cluster nodes | grep -c 'slave.* connected' | grep -qx 3 && cli cluster info | grep -q state:ok`;
    for (const pod of NODES)
      await this.#shell(pod, `until ${seesAll} && ! cli info | grep -q status:down; do sleep 0.5; done`);
  }

  #shell(pod: string, command: string): Promise<string> {
    const cli = `cli() { REDISCLI_AUTH=${this.password} redis-cli -h $POD_IP -p ${PORT} "$@"; }`;
    return runIn(this.#world, pod, ['sh', '-c', `${cli}; ${command}`]);
  }

  cli(pod: string, ...words: string[]): Promise<string> {
    return this.#shell(pod, `cli ${words.join(' ')}`);
  }

  /** Each failover raises the epoch. */
  async leadership(): Promise<{ masters: string[]; term: number }> {
    const [nodes, pods] = await Promise.all([this.cli('db-0', 'cluster', 'nodes'), this.#world.pods()]);
    const rows = nodes
      .trim()
      .split('\n')
      .map((line) => line.split(' '));
    const isMaster = (ip?: string): boolean =>
      rows.some(([, at, flags]) => at?.startsWith(`${ip}:`) && flags?.includes('master'));
    const masters = pods.filter(({ status }) => isMaster(status?.podIP)).map(({ metadata }) => metadata.name);
    return { masters, term: Number(/current_epoch:(\d+)/.exec(await this.cli('db-0', 'cluster', 'info'))?.[1]) };
  }

  /** Makes one shard's replica its master, as a user would. Resolves to the former master. */
  async failOver(shard: number): Promise<string> {
    const { masters } = await this.leadership();
    const [master = '', replica = ''] =
      PAIRS[shard % PAIRS.length]?.toSorted((a) => (masters.includes(a) ? -1 : 1)) ?? [];
    await this.cli(replica, 'cluster', 'failover');
    await this.#shell(master, 'until cli info | grep -q link_status:up; do sleep 0.2; done');
    return master;
  }

  /** Stops the client. Resolves to how many writes there are. */
  async expectNoWriteLost(): Promise<number> {
    const writes = await this.client.stop();
    for (const [index, { set }] of SHARDS.entries()) {
      const own = writes.filter(({ key }) => Number(key) % SHARDS.length === index);
      const keysOn = async (pod: string): Promise<string[]> =>
        (await this.#shell(pod, `printf 'readonly\\nsmembers ${set}\\n' | cli`)).split('\n');
      for (const pod of PAIRS[index] ?? []) await expectWritesOn(pod, own, keysOn);
    }
    return writes.length;
  }
}
