import path from 'node:path';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { secretEnv } from '../secret-env.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/mariadb-galera:1';
const REPLICAS = ['db-0', 'db-1', 'db-2'];
const AS_ROOT = 'MYSQL_PWD=$MARIADB_ROOT_PASSWORD mariadb --user root --batch --skip-column-names --execute "$0"';

/** Three nodes of real MariaDB Galera, under a client that never stops writing. Ready means only that a node answers. */
export class Galera {
  readonly password: string;
  readonly client: Client;
  readonly #world: World;

  private constructor(world: World, password: string, client: Client) {
    this.#world = world;
    this.password = password;
    this.client = client;
  }

  static async start(world: World): Promise<Galera> {
    const password = `secret-${world.namespace}`;
    const MEMBERS = REPLICAS.map((pod) => `${pod}.db`).join();
    const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));
    const server = {
      name: 'mariadb-galera',
      image: IMAGE,
      command: script('server.sh'),
      env: [
        ...envOf({ MEMBERS, MARIADB_HOME: '/tmp' }),
        ...(await secretEnv(world, { MARIADB_ROOT_PASSWORD: password })),
      ],
      readinessProbe: { exec: { command: ['sh', '-c', AS_ROOT, 'select 1'] }, periodSeconds: 2, timeoutSeconds: 10 },
    };
    const securityContext = { runAsUser: 999, runAsGroup: 999, fsGroup: 999 };
    await startServers(world, { containers: [server], pod: { securityContext } });
    const env = envOf({ MEMBERS, MYSQL_PWD: password });
    const client = await Client.start(world, { name: 'writer', image: IMAGE, command: script('writer.sh'), env });
    return new Galera(world, password, client);
  }

  query(pod: string, sql: string): Promise<string> {
    return runIn(this.#world, pod, ['sh', '-c', AS_ROOT, sql]);
  }

  /** Stops the client. Resolves to how many writes each node has. */
  async expectNoWriteLost(): Promise<number> {
    const writes = await this.client.stop();
    const keysOn = async (pod: string): Promise<string[]> =>
      (await this.query(pod, 'select id from app.writes')).split('\n');
    for (const replica of REPLICAS) await expectWritesOn(replica, writes, keysOn);
    return writes.length;
  }
}
