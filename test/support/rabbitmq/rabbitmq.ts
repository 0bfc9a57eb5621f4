import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { pullImage } from '../../../scripts/sandbox/images.ts';
import { freePort } from '../../../scripts/sandbox/loopback.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { secretEnv } from '../secret-env.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/rabbitmq:1';
const REPLICAS = ['db-0', 'db-1', 'db-2'];
const CLIENT = ['python3', '-c', fs.readFileSync(path.join(import.meta.dirname, 'client.py'), 'utf8')];
/** One scheduler that doesn't spin, since a dozen of these share the machine. */
const FRUGAL = '+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none';

/** A node can register only at 127.0.0.1, so all share one port mapper, and their names must differ before the @. */
async function startPortMapper(world: World): Promise<string> {
  const port = String(await freePort());
  await pullImage(IMAGE);
  const container = { name: 'epmd', image: IMAGE, command: ['epmd', '-address', '127.0.0.1', '-port', port] };
  const spec = { terminationGracePeriodSeconds: 0, containers: [container] };
  await world.api.create(world.path('pods'), { metadata: { name: 'epmd' }, spec });
  await until('the port mapper', async () => (await world.pod('epmd')).status?.phase === 'Running');
  return port;
}

/** Three nodes of real RabbitMQ, under a client that publishes to a quorum queue and a stream, with confirms. */
export class RabbitMq {
  readonly password: string;
  readonly client: Client;
  readonly #world: World;

  private constructor(world: World, password: string, client: Client) {
    this.#world = world;
    this.password = password;
    this.client = client;
  }

  /** With an old `version`, there are only two nodes. */
  static async start(world: World, version?: '3.12' | '3.13'): Promise<RabbitMq> {
    world.needsSandbox();
    const image = version ? `lab.test/rabbitmq:${version}` : IMAGE;
    const password = `secret-${world.namespace}`;
    const server = {
      name: 'rabbitmq',
      image,
      command: scriptCommand(path.join(import.meta.dirname, 'server.sh')),
      env: envOf({
        HOME: '/tmp',
        DISCOVERY: version ? 'list' : 'kubernetes',
        LANG: 'C.UTF-8',
        RABBITMQ_NODENAME: `$(POD_NAME)@$(POD_NAME).db.${world.namespace}`,
        RABBITMQ_USE_LONGNAME: 'true',
        RABBITMQ_CONFIG_FILE: '/tmp/rabbitmq.conf',
        RABBITMQ_ENABLED_PLUGINS_FILE: '/tmp/enabled_plugins',
        RABBITMQ_MNESIA_BASE: '/data/mnesia',
        RABBITMQ_LOG_BASE: '/tmp',
        RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: FRUGAL,
        RABBITMQ_CONF_ENV_FILE: '/tmp/rabbitmq-env.conf',
        ERL_EPMD_ADDRESS: '127.0.0.1',
        ERL_EPMD_PORT: await startPortMapper(world),
        DISTRIBUTION_PORTS: (await Promise.all(REPLICAS.map(freePort))).join(' '),
      }).concat(await secretEnv(world, { RABBITMQ_PASSWORD: password, CLUSTER_COOKIE: `${password}-cookie` })),
      readinessProbe: { tcpSocket: { port: 5672 }, periodSeconds: 2 },
    };
    const securityContext = { runAsUser: 999, runAsGroup: 999, fsGroup: 999 };
    await startServers(world, { replicas: version ? 1 : 3, containers: [server], pod: { securityContext } });
    // An old release joins the first node only if that is already running.
    if (version) await world.scale(2);
    const env = envOf({ MEMBERS: REPLICAS.map((pod) => `${pod}.db`).join(), RABBITMQ_PASSWORD: password });
    const client = await Client.start(world, { name: 'writer', image: IMAGE, command: [...CLIENT, 'write'], env });
    return new RabbitMq(world, password, client);
  }

  ctl(pod: string, ...words: string[]): Promise<string> {
    return runIn(this.#world, pod, ['rabbitmqctl', '--silent', ...words]);
  }

  /** Declares a queue on a node, with the message `precious`. */
  async put(pod: string, queue: string, ...kind: ['classic' | 'stream'] | ['quorum', members: string]): Promise<void> {
    await runIn(this.#world, pod, [...CLIENT, 'put', queue, `${pod}.db`, ...kind]);
  }

  async read(pod: string, queue: string): Promise<string[]> {
    return (await runIn(this.#world, pod, [...CLIENT, 'read', queue, `${pod}.db`])).trim().split('\n');
  }

  /** Stops the client. Resolves to how many writes each queue has. */
  async expectNoWriteLost(): Promise<number> {
    const writes = await this.client.stop();
    // A node serves a stream only once the coordinator has taken it in, which abandon doesn't wait for.
    await until('db-0 to serve the stream', () => this.read('db-0', 'events').catch(() => false));
    const queues = JSON.parse(await this.ctl('db-0', 'list_queues', 'name', 'members', '--formatter', 'json'));
    for (const queue of ['orders', 'events'])
      assert.equal(queues.find(({ name }) => name === queue).members.length, 3, JSON.stringify(queues));
    await expectWritesOn('db-0', writes, (pod) => this.read(pod, 'orders'));
    for (const replica of REPLICAS) await expectWritesOn(replica, writes, (pod) => this.read(pod, 'events'));
    return writes.length;
  }
}
