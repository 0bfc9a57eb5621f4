import path from 'node:path';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/etcd:1';
const ETCDCTL = '/usr/local/bin/etcdctl';
/** Pods of the sandbox share the machine's ports, where etcd's own may be taken. */
const [CLIENT_PORT, PEER_PORT] = [12_379, 12_380];

/** In a real pod, etcdctl's default address is the pod's own member. Pods of the sandbox share one loopback. */
const LOCAL_ETCDCTL = `#!/bin/sh
own=$ETCDCTL_ENDPOINTS
unset ETCDCTL_ENDPOINTS
exec ${ETCDCTL} --endpoints "$own" "$@"
`;

interface Options {
  name?: string;
  image?: 'with-shell' | 'bare';
  /** Between two writes, each of which starts an etcdctl. */
  pauseSeconds?: number;
}

/** Three members of real etcd, set up through its variables as charts do it, under a client that never stops writing. */
export class Etcd {
  readonly replicas: string[];
  readonly client: Client;
  readonly #world: World;
  readonly #name: string;

  private constructor(world: World, name: string, replicas: string[], client: Client) {
    this.#world = world;
    this.#name = name;
    this.replicas = replicas;
    this.client = client;
  }

  static async start(
    world: World,
    { name = 'db', image = 'with-shell', pauseSeconds = 0.3 }: Options = {},
  ): Promise<Etcd> {
    const replicas = [0, 1, 2].map((ordinal) => `${name}-${ordinal}`);
    const url = (pod: string, port: number): string => `http://${pod}.${name}:${port}`;
    const server = {
      name: 'etcd',
      image: IMAGE,
      command: ['/usr/local/bin/etcd'],
      env: envOf({
        ETCD_NAME: '$(POD_NAME)',
        ETCD_DATA_DIR: '/data/etcd',
        ETCD_LOG_LEVEL: 'warn',
        ETCD_LISTEN_CLIENT_URLS: `http://$(POD_IP):${CLIENT_PORT}`,
        ETCD_LISTEN_PEER_URLS: `http://$(POD_IP):${PEER_PORT}`,
        ETCD_ADVERTISE_CLIENT_URLS: url('$(POD_NAME)', CLIENT_PORT),
        ETCD_INITIAL_ADVERTISE_PEER_URLS: url('$(POD_NAME)', PEER_PORT),
        ETCD_INITIAL_CLUSTER: replicas.map((pod) => `${pod}=${url(pod, PEER_PORT)}`).join(),
        ETCD_INITIAL_CLUSTER_TOKEN: world.namespace,
        ETCDCTL_ENDPOINTS: url('$(POD_NAME)', CLIENT_PORT),
        // A busy machine must not look like a lost leader.
        ETCD_ELECTION_TIMEOUT: '5000',
        ...(image === 'bare' && { PATH: '/bare' }),
      }),
      volumeMounts: [{ name: 'bare', mountPath: '/bare' }],
      readinessProbe: { exec: { command: [ETCDCTL, 'endpoint', 'health'] }, periodSeconds: 2, timeoutSeconds: 5 },
    };
    await world.api.create(world.path('configmaps'), { metadata: { name }, data: { etcdctl: LOCAL_ETCDCTL } });
    const pod = { volumes: [{ name: 'bare', configMap: { name, defaultMode: 0o755 } }] };
    await startServers(world, { name, containers: [server], pod, labels: { tier: 'data' } });
    const writer = {
      name: 'writer',
      image: IMAGE,
      command: scriptCommand(path.join(import.meta.dirname, 'writer.sh')),
      env: envOf({ MEMBERS: replicas.map((pod) => url(pod, CLIENT_PORT)).join(), PAUSE: String(pauseSeconds) }),
    };
    return new Etcd(world, name, replicas, await Client.start(world, writer, `${name}-writer`));
  }

  etcdctl(pod: string, ...words: string[]): Promise<string> {
    return runIn(this.#world, pod, [ETCDCTL, ...words]);
  }

  /** Each election and each move of the leader begins a term. */
  async leadership(): Promise<{ leader: string; term: number; followerId: string }> {
    const lines = (await this.etcdctl(`${this.#name}-0`, 'endpoint', 'status', '--cluster')).trim().split('\n');
    const members = lines.map((line) => /\/\/([^.]+).*?, (\w+), .*?, (true|false), false, (\d+),/.exec(line) ?? []);
    const [, leader = '', , , term] = members.find((each) => each[3] === 'true') ?? [];
    return { leader, term: Number(term), followerId: members.find((each) => each[3] === 'false')?.[2] ?? '' };
  }

  /** Stops the client. Resolves to how many writes each member has. */
  async expectNoWriteLost(): Promise<number> {
    const writes = await this.client.stop();
    const keysOn = async (pod: string): Promise<string[]> =>
      (await this.etcdctl(pod, 'get', 'w/', '--prefix', '--keys-only', '--consistency=s')).split('\n');
    for (const replica of this.replicas) await expectWritesOn(replica, writes, keysOn);
    return writes.length;
  }
}
