import fs from 'node:fs';
import path from 'node:path';
import { pullImage } from '../../../scripts/sandbox/images.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import type { World } from '../world.ts';

const [IMAGE, STORE_IMAGE] = ['lab.test/patroni:1', 'lab.test/etcd:1'];
const SETS = ['db-a', 'db-b', 'db-c'];
/** Pods of the sandbox share the machine's ports, where etcd's own may be taken. */
const [STORE_PORT, STORE_PEER_PORT] = [12_379, 12_380];
const POSTGRES_USER = 999;

export interface PatroniOptions {
  synchronous?: boolean;
  loopSeconds?: number;
  /** One StatefulSet for each member, as Crunchy's operator has. */
  isSplit?: boolean;
}

interface Status {
  role?: string;
  timeline?: number;
  replication?: { application_name: string; state: string }[];
}

/** Resolves to its address. */
async function startStore(world: World): Promise<string> {
  await pullImage(STORE_IMAGE);
  const env = envOf({
    ETCD_DATA_DIR: '/tmp/etcd',
    ETCD_LISTEN_CLIENT_URLS: `http://$(POD_IP):${STORE_PORT}`,
    ETCD_ADVERTISE_CLIENT_URLS: `http://$(POD_IP):${STORE_PORT}`,
    ETCD_LISTEN_PEER_URLS: `http://$(POD_IP):${STORE_PEER_PORT}`,
  });
  const containers = [{ name: 'etcd', image: STORE_IMAGE, command: ['etcd'], env }];
  const spec = { containers, terminationGracePeriodSeconds: 0 };
  await world.api.create(world.path('pods'), { metadata: { name: 'store' }, spec });
  return `${await until('the store to start', async () => (await world.pod('store')).status?.podIP)}:${STORE_PORT}`;
}

/** Three members of real Patroni and PostgreSQL, with etcd as their store, under a client that never stops writing. */
export class Patroni {
  readonly replicas: string[];
  readonly client: Client;
  /** Of the superuser, of replication, and of the REST API. */
  readonly password: string;
  readonly #world: World;

  private constructor(world: World, password: string, client: Client, replicas: string[]) {
    this.replicas = replicas;
    this.#world = world;
    this.password = password;
    this.client = client;
  }

  static async start(
    world: World,
    { synchronous = false, loopSeconds = 10, isSplit }: PatroniOptions = {},
  ): Promise<Patroni> {
    world.needsSandbox();
    const password = `secret-${world.namespace}`;
    await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData: { password } });
    const passwordAs = (name: string) => ({ name, valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } });
    const env = envOf({
      PATRONI_SCOPE: 'db',
      PATRONI_NAME: '$(POD_NAME)',
      PATRONI_ETCD3_HOSTS: await startStore(world),
      PATRONI_POSTGRESQL_DATA_DIR: '/data/postgres',
      PATRONI_POSTGRESQL_PGPASS: '/tmp/pgpass',
      LOOP_WAIT: String(loopSeconds),
      SYNCHRONOUS_MODE: String(synchronous),
      // Debian compiles Python's modules when it installs them, and the image's packages are only unpacked.
      PYTHONPYCACHEPREFIX: '/tmp/compiled',
    });
    const server = {
      name: 'postgres',
      image: IMAGE,
      command: scriptCommand(path.join(import.meta.dirname, 'server.sh')),
      env: [...env, passwordAs('PASSWORD')],
      readinessProbe: { httpGet: { path: '/readiness', port: 8008 }, periodSeconds: 1 },
    };
    const securityContext = { runAsUser: POSTGRES_USER, runAsGroup: POSTGRES_USER, fsGroup: POSTGRES_USER };
    await startServers(world, {
      ...(isSplit && { sets: SETS, replicas: 1 }),
      containers: [server],
      pod: { securityContext, terminationGracePeriodSeconds: 120 },
    });
    const replicas = isSplit ? SETS.map((set) => `${set}-0`) : ['db-0', 'db-1', 'db-2'];
    const writer = {
      name: 'writer',
      image: IMAGE,
      command: ['python3', '-c', fs.readFileSync(path.join(import.meta.dirname, 'writer.py'), 'utf8')],
      env: [
        ...envOf({ PGHOST: replicas.map((pod) => `${pod}.db`).join(), PGUSER: 'postgres' }),
        passwordAs('PGPASSWORD'),
      ],
    };
    const patroni = new Patroni(world, password, await Client.start(world, writer), replicas);
    await patroni.leadership();
    return patroni;
  }

  patronictl(pod: string, ...words: string[]): Promise<string> {
    return runIn(this.#world, pod, ['patronictl', '--config-file', '/tmp/patroni.yml', ...words]);
  }

  query(pod: string, sql: string): Promise<string> {
    const psql = 'exec /usr/lib/postgresql/*/bin/psql --host /tmp --username postgres -Atc "$0"';
    return runIn(this.#world, pod, ['sh', '-c', psql, sql]);
  }

  async #statusOf(pod: string): Promise<Status> {
    const { status } = await this.#world.pod(pod);
    const reply = await fetch(`http://${status?.podIP}:8008/patroni`).catch(() => undefined);
    return reply?.ok ? ((await reply.json()) as Status) : {};
  }

  /** Waits until both replicas stream from a leader. Each promotion begins a timeline, which is the term. */
  leadership(): Promise<{ leader: string; term: number; followers: string[] }> {
    return until('both replicas to stream', async () => {
      for (const leader of this.replicas) {
        const { role = '', timeline = NaN, replication = [] } = await this.#statusOf(leader);
        const followers = this.replicas.filter((pod) =>
          replication.some((each) => each.application_name === pod && each.state === 'streaming'),
        );
        if (['master', 'primary'].includes(role) && followers.length === 2)
          return { leader, term: timeline, followers };
      }
      return undefined;
    });
  }

  /** Stops the client. Resolves to how many writes each member has. */
  async expectNoWriteLost(): Promise<number> {
    const writes = await this.client.stop();
    const keysOn = async (pod: string): Promise<string[]> =>
      (await this.query(pod, 'select key from ledger')).split('\n');
    for (const replica of this.replicas) await expectWritesOn(replica, writes, keysOn);
    return writes.length;
  }
}
