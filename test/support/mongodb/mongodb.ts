import path from 'node:path';
import { ensureTool, execute } from '../../../scripts/sandbox/tools.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import type { World } from '../world.ts';

const REPLICAS = ['db-0', 'db-1', 'db-2'];
const HOSTS = REPLICAS.map((pod) => `${pod}.db:27017`);

/** A chart gives the container root's password. An operator gives it only the members' key. */
const LAYOUTS = {
  chart: {
    ...{ name: 'mongodb', image: 'lab.test/mongodb:1', shell: 'mongosh', secrets: '/secrets' },
    env: { MONGODB_ROOT_PASSWORD_FILE: '/secrets/password', MONGODB_PORT: 'tcp://db:27017' },
    hasStopped: 'require("fs").existsSync("/tmp/stop")',
  },
  'operator-with-old-shell': {
    ...{ name: 'mongod', image: 'lab.test/old-mongodb:1', shell: 'mongo', secrets: '/etc/mongodb-secrets' },
    env: {},
    hasStopped: 'fileExists("/tmp/stop")',
  },
  // Before 1.23, Percona's operator mounts a key file that the server doesn't use.
  'percona-with-required-tls': {
    ...{ name: 'mongod', image: 'lab.test/old-mongodb:1', shell: 'mongo', secrets: '/etc/mongodb-secrets' },
    env: {
      MONGODB_PORT: '27017',
      MONGODB_CLUSTER_ADMIN_USER: 'clusterAdmin',
      MONGODB_CLUSTER_ADMIN_PASSWORD: 'outdated',
      X509: 'yes',
    },
    hasStopped: 'fileExists("/tmp/stop")',
  },
};

const TLS_FLAGS = '--tls --tlsCertificateKeyFile /etc/mongodb-ssl/tls.pem --tlsCAFile /etc/mongodb-ssl/ca.crt'.split(
  ' ',
);

async function certificateFiles(): Promise<Record<string, string>> {
  const names = `subjectAltName=${REPLICAS.map((pod) => `DNS:${pod}.db`).join()}`;
  const request = 'req -x509 -newkey rsa:2048 -nodes -subj /O=PSMDB/CN=db -keyout - -addext'.split(' ');
  const { stdout } = await execute(await ensureTool('openssl'), [...request, names]);
  return { 'tls.pem': stdout, 'ca.crt': stdout.slice(stdout.indexOf('-----BEGIN CERTIFICATE')) };
}

/** Each write is acknowledged by the primary alone, which is what a careless failover loses. */
const writesUntil = (hasStopped: string): string => `
  for (let key = 0; !${hasStopped}; key++) {
    try {
      db.writes.insertOne({ _id: key }, { writeConcern: { w: 1 } });
      print('ack ' + key + ' ' + Date.now() / 1000);
    } catch (error) {}
    sleep(50);
  }`;

/** A real replica set of three, with authentication, under a client that never stops writing. */
export class MongoDb {
  readonly password: string;
  readonly key: string;
  client!: Client;
  readonly #world: World;
  readonly #shell: string;
  readonly #usesX509: boolean;

  private constructor(world: World, shell: string, usesX509: boolean) {
    this.#usesX509 = usesX509;
    this.#world = world;
    this.#shell = shell;
    this.password = `secret-${world.namespace}`;
    this.key = `key${world.namespace.replaceAll('-', '')}`;
  }

  static async start(world: World, layout: keyof typeof LAYOUTS): Promise<MongoDb> {
    const { name, image, shell, secrets, env, hasStopped } = LAYOUTS[layout];
    const usesX509 = 'X509' in env;
    const mongo = new MongoDb(world, shell, usesX509);
    const { password, key } = mongo;
    const percona = usesX509 && { MONGODB_CLUSTER_ADMIN_PASSWORD: password, ...(await certificateFiles()) };
    const stringData = { password, 'mongodb-key': `${key}\n`, ...percona };
    const folders = usesX509 ? [secrets, '/etc/users-secret', '/etc/mongodb-ssl'] : [secrets];
    const volumeMounts = folders.map((mountPath) => ({ name: 'secrets', mountPath }));
    await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData });
    const shellEnv = {
      HOME: '/tmp',
      MONGOSH_FORCE_DISABLE_TELEMETRY_FOR_TESTING: '1',
      // MongoDB's own build starts from a snapshot, and npm's doesn't.
      NODE_COMPILE_CACHE: '/tmp/compiled',
    };
    const server = {
      ...{ name, image, command: scriptCommand(path.join(import.meta.dirname, 'start.sh')) },
      env: envOf({ ...shellEnv, ...env, KEY_PATH: `${secrets}/mongodb-key` }),
      volumeMounts,
      readinessProbe: { tcpSocket: { port: 27_017 }, periodSeconds: 1 },
    };
    const pod = { volumes: [{ name: 'secrets', secret: { secretName: 'db' } }] };
    await startServers(world, { containers: [server], pod, size: '2Gi' });

    // A busy machine must not look like a lost primary. So the first is alone at first, and needs no election.
    const members = HOSTS.map((host, _id) => ({ _id, host }));
    const config = { _id: 'main', members: members.slice(0, 1), settings: { electionTimeoutMillis: 60_000 } };
    await mongo.evaluate(
      'db-0',
      `db.adminCommand({ replSetInitiate: ${JSON.stringify(config)} });
      while (!db.isMaster().ismaster) sleep(200);
      db.getSiblingDB('admin').createUser({ user: 'root', pwd: '${password}', roles: ['root'] });
      db.getSiblingDB('admin').createUser({ user: 'clusterAdmin', pwd: '${password}', roles: ['clusterAdmin'] });
      for (const member of ${JSON.stringify(members.slice(1))}) rs.add(member);
      while (db.adminCommand({ replSetGetStatus: 1 }).votingMembersCount < 3) sleep(500);`,
    );
    const url = `mongodb://root:${password}@${HOSTS.join()}/test?replicaSet=main&authSource=admin`;
    const command = [shell, '--quiet', ...(usesX509 ? TLS_FLAGS : []), url, '--eval', writesUntil(hasStopped)];
    mongo.client = await Client.start(
      world,
      { name: 'writer', image, command, env: envOf(shellEnv), volumeMounts },
      'db-writer',
      pod,
    );
    return mongo;
  }

  evaluate(pod: string, script: string): Promise<string> {
    const login = this.#usesX509
      ? [...TLS_FLAGS, '--authenticationMechanism', 'MONGODB-X509', '--authenticationDatabase', '$external']
      : ['-u', '__system', '-p', this.key, '--authenticationDatabase', 'local'];
    return runIn(this.#world, pod, [this.#shell, '--quiet', '--host', `${pod}.db`, ...login, '--eval', script]);
  }

  /** Each election begins a term. */
  async leadership(): Promise<{ primary?: string; term: number }> {
    const said = await this.evaluate('db-0', 'print(db.isMaster().primary + " " + Number(rs.status().term))');
    return { primary: /db-\d/.exec(said)?.[0], term: Number(/ (\d+)$/m.exec(said)?.[1]) };
  }

  /** Stops the client. */
  async expectNoWriteLost(): Promise<void> {
    const writes = await this.client.stop();
    const list =
      'db.getMongo().setReadPref("nearest"); print(db.writes.find().toArray().map((each) => each._id).join())';
    const keysOn = async (pod: string): Promise<string[]> => (await this.evaluate(pod, list)).trim().split(',');
    for (const replica of REPLICAS) await expectWritesOn(replica, writes, keysOn);
  }
}
