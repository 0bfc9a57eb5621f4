import path from 'node:path';
import { ensureTool, execute } from '../../../scripts/sandbox/tools.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import type { Labels } from '../../../src/model/objects.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import type { World } from '../world.ts';

const REPLICAS = ['db-0', 'db-1', 'db-2'];
const PEM = '/secrets/pem';
const TLS = {
  ...{ REDIS_TLS_ENABLED: 'yes', REDIS_TLS_PORT: '6380' },
  ...{ REDIS_TLS_CERT_FILE: PEM, REDIS_TLS_KEY_FILE: PEM, REDIS_TLS_CA_FILE: PEM },
};
const TLS_FLAGS = ['-p', TLS.REDIS_TLS_PORT, '--tls', '--cert', PEM, '--key', PEM, '--cacert', PEM];

/** Sentinels run beside each server, or in a StatefulSet of their own. TLS is for a Redis with none. */
type Layout = 'valkey-with-sidecars' | 'redis-with-sentinel-pods' | 'redis-with-tls';

const SENTINELS: Record<Layout, string[]> = {
  'valkey-with-sidecars': REPLICAS,
  'redis-with-sentinel-pods': ['sentinel-0', 'sentinel-1', 'sentinel-2'],
  'redis-with-tls': [],
};

const hostOf = (pod: string): string => `${pod}.${pod.replace(/-\d$/, '')}`;
const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));

async function keyAndCertificate(): Promise<string> {
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout -'.split(' ');
  return (await execute(await ensureTool('openssl'), request)).stdout;
}

/** A real master and two replicas, with a password, under a client that never stops writing. */
export class Redis {
  readonly password: string;
  client!: Client;
  readonly #world: World;
  readonly #sentinels: string[];
  readonly #flags: string[];

  private constructor(world: World, layout: Layout) {
    this.#world = world;
    this.#sentinels = SENTINELS[layout];
    this.#flags = layout === 'redis-with-tls' ? TLS_FLAGS : [];
    this.password = `secret-${world.namespace}`;
  }

  static async start(world: World, layout: Layout): Promise<Redis> {
    const redis = new Redis(world, layout);
    const { password } = redis;
    const stringData = { password, pem: await keyAndCertificate() };
    await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData });
    const pod = { volumes: [{ name: 'secrets', secret: { secretName: 'db' } }] };
    const name = layout === 'valkey-with-sidecars' ? 'valkey' : 'redis';
    const conventions: Labels = {
      'valkey-with-sidecars': { VALKEY_PASSWORD_FILE: '/secrets/password', VALKEY_SENTINEL_PORT: '26379' },
      'redis-with-sentinel-pods': { REDIS_PORT: 'tcp://db:6379' },
      'redis-with-tls': TLS,
    }[layout];
    const fromSecret = [{ name: 'REDIS_PASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } }];
    const container = (role: string, file: string, env: Labels, port?: string) => ({
      name: role,
      image: `lab.test/${name}:1`,
      command: script(file),
      env: [
        ...envOf({ SENTINELS: redis.#sentinels.map(hostOf).join(' '), ...conventions, ...env }),
        ...(conventions.VALKEY_PASSWORD_FILE ? [] : fromSecret),
      ],
      volumeMounts: [{ name: 'secrets', mountPath: '/secrets' }],
      ...(port && { readinessProbe: { tcpSocket: { port: Number(port) }, periodSeconds: 1 } }),
    });
    const server = container(name, 'start.sh', {}, conventions.REDIS_TLS_PORT ?? '6379');
    const sentinel = container('sentinel', 'start.sh', { ROLE: 'sentinel' }, '26379');
    await startServers(world, { containers: layout === 'valkey-with-sidecars' ? [server, sentinel] : [server], pod });
    if (layout === 'redis-with-sentinel-pods')
      await startServers(world, { name: 'sentinel', containers: [sentinel], pod });

    const writer = container('writer', 'writer.sh', { CLIENT_FLAGS: redis.#flags.join(' '), REDISCLI_AUTH: password });
    redis.client = await Client.start(world, writer, 'db-writer', pod);
    for (const each of redis.#sentinels) {
      const hasFoundAll = async (): Promise<boolean> =>
        /slaves=2,sentinels=3/.test(await redis.#sentinel(each, 'info'));
      await until('the Sentinels to find everyone', hasFoundAll);
    }
    await until('the replicas to sync', async () => /(state=online[^]*){2}/.test(await redis.cli('db-0', 'info')));
    return redis;
  }

  #ask(pod: string, words: string[]): Promise<string> {
    const cli = ['env', `REDISCLI_AUTH=${this.password}`, 'redis-cli', '-h', hostOf(pod)];
    return runIn(this.#world, pod, [...cli, ...words]);
  }

  #sentinel(pod: string, ...words: string[]): Promise<string> {
    return this.#ask(pod, ['-p', '26379', ...words]);
  }

  cli(pod: string, ...words: string[]): Promise<string> {
    return this.#ask(pod, [...this.#flags, ...words]);
  }

  /** Resolves once Valkey holds its writes, or no longer takes any. Asked from outside, the moment would be missed. */
  async holding(pod: string): Promise<void> {
    const info = `REDISCLI_AUTH=${this.password} valkey-cli -h ${hostOf(pod)} -r -1 -i 0.05 info clients replication`;
    await runIn(this.#world, pod, ['sh', '-c', `${info} | grep -qE 'paused_actions:write|role:slave'`]);
  }

  /** Each failover that a Sentinel has begun raises the epoch. */
  async leadership(): Promise<{ masters: string[]; epoch: number }> {
    const masters: string[] = [];
    for (const pod of REPLICAS) if ((await this.cli(pod, 'role')).startsWith('master')) masters.push(pod);
    const epochs = this.#sentinels.map(async (pod) =>
      Number(/config-epoch\n(\d+)/.exec(await this.#sentinel(pod, 'sentinel', 'master', 'main'))?.[1]),
    );
    return { masters, epoch: Math.max(0, ...(await Promise.all(epochs))) };
  }

  /** Stops the client. */
  async expectNoWriteLost(): Promise<void> {
    const writes = await this.client.stop();
    const keysOn = async (pod: string): Promise<string[]> => (await this.cli(pod, 'smembers', 'writes')).split('\n');
    for (const replica of REPLICAS) await expectWritesOn(replica, writes, keysOn);
  }
}
