import path from 'node:path';
import { freePort } from '../../../scripts/sandbox/loopback.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import type { Labels } from '../../../src/model/objects.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { recoverySwitch, SLOW_RECOVERY_ENV } from '../recovery-switch.ts';
import type { SlowRecovery } from '../slow-recovery.ts';
import type { World } from '../world.ts';

const PORT = '13306';
const PASSWORD_FILE = '/secrets/password';
const AS_ROOT = `MYSQL_PWD=\`cat ${PASSWORD_FILE}\` \`command -v mariadb || echo mysql\` --user root --batch --skip-column-names --execute "$0"`;
/** The charts' probe, which passes even if the login is refused. */
const PING = '`command -v mariadb-admin || echo mysqladmin` ping';

interface Layout {
  image: string;
  /** The first pod of the first StatefulSet is the primary. `env` is all that tells the profile how to log in. */
  sets: { name: string; replicas: number; env: Labels }[];
  isGroup?: true;
}

const LAYOUTS: Record<'bitnami' | 'mariadb' | 'group', Layout> = {
  /** As Bitnami's chart: MySQL without GTIDs, and a StatefulSet for each role. */
  bitnami: {
    image: 'lab.test/mysql:1',
    sets: [
      { name: 'db-primary', replicas: 1, env: { MYSQL_ROOT_PASSWORD_FILE: PASSWORD_FILE } },
      { name: 'db', replicas: 2, env: { MYSQL_MASTER_ROOT_PASSWORD_FILE: PASSWORD_FILE } },
    ],
  },
  /** As mariadb-operator: MariaDB with GTIDs, in one StatefulSet. */
  mariadb: {
    image: 'lab.test/mariadb:1',
    sets: [{ name: 'db', replicas: 3, env: { MARIADB_ROOT_PASSWORD_FILE: PASSWORD_FILE } }],
  },
  /** As Oracle's operator: Group Replication, and a login through the socket. */
  group: { image: 'lab.test/mysql:1', sets: [{ name: 'db', replicas: 3, env: {} }], isGroup: true },
};

const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));

/** Three real MySQL or MariaDB servers, under a client that never stops writing. Ready means only that one answers. */
export class Mysql {
  readonly password: string;
  readonly client: Client;
  readonly recovery: SlowRecovery;
  readonly #world: World;

  private constructor(world: World, password: string, client: Client) {
    this.#world = world;
    this.password = password;
    this.client = client;
    this.recovery = recoverySwitch(world, (pod) => this.#hasRecentWrites(pod));
  }

  static async start(world: World, layout: keyof typeof LAYOUTS): Promise<Mysql> {
    const { image, sets, isGroup } = LAYOUTS[layout];
    const password = `secret-${world.namespace}`;
    await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData: { password } });
    // Group Replication needs an address that a network interface has, which a pod's address in the sandbox is not.
    const seeds = isGroup ? await Promise.all([0, 1, 2].map(async () => `127.0.0.1:${await freePort()}`)) : [];
    const [PRIMARY = `${sets[0]?.name}-0.${sets[0]?.name}:${PORT}`] = seeds;
    const shared = { PRIMARY, GROUP_SEEDS: seeds.join(), MYSQL_UNIX_PORT: '/tmp/mysql.sock' };
    const labels = { 'app.kubernetes.io/name': 'mysql', 'app.kubernetes.io/instance': 'db' };
    const pod = {
      securityContext: { runAsUser: 999, runAsGroup: 999, fsGroup: 999 },
      volumes: [{ name: 'secrets', secret: { secretName: 'db' } }],
    };
    await Promise.all(
      sets.map(({ name, replicas, env }) => {
        const server = {
          name: 'mysql',
          image,
          command: script('server.sh'),
          env: [...envOf({ ...shared, ...env }), SLOW_RECOVERY_ENV],
          volumeMounts: [{ name: 'secrets', mountPath: path.dirname(PASSWORD_FILE) }],
          readinessProbe: {
            exec: { command: ['sh', '-c', PING] },
            periodSeconds: 2,
            timeoutSeconds: 10,
          },
        };
        return startServers(world, { name, replicas, labels, pod, containers: [server] });
      }),
    );

    const env = envOf({ MEMBERS: seeds.join() || PRIMARY, MYSQL_PWD: password });
    const client = await Client.start(world, { name: 'writer', image, command: script('writer.sh'), env });
    const mysql = new Mysql(world, password, client);
    for (const replica of world.replicas())
      await until(`${replica} to replicate`, () => mysql.#hasRecentWrites(replica));
    return mysql;
  }

  query(pod: string, sql: string): Promise<string> {
    return runIn(this.#world, pod, ['sh', '-c', AS_ROOT, sql]);
  }

  async #keysOn(pod: string): Promise<string[]> {
    return (await this.query(pod, 'select id from app.writes')).split('\n');
  }

  /** Whether it has the write that was the latest a moment ago. */
  async #hasRecentWrites(pod: string): Promise<boolean> {
    const latest = (await this.client.acknowledged()).at(-1)?.key ?? '';
    await this.client.writing();
    return (await this.#keysOn(pod)).includes(latest);
  }

  /** Without stopping the client, since a replica can't fall behind an idle primary. */
  async expectNoWriteLost(): Promise<void> {
    await this.client.writing();
    const writes = await this.client.acknowledged();
    for (const replica of this.#world.replicas()) await expectWritesOn(replica, writes, (pod) => this.#keysOn(pod));
  }
}
