import path from 'node:path';
import { until } from '../../../scripts/sandbox/until.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import type { SlowRecovery } from '../slow-recovery.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/opensearch:1';
const PORT = 19_200;
const DATA_NODES = ['db-0', 'db-1'];

const script = (name: string): string[] => scriptCommand(path.join(import.meta.dirname, name));
const hostOf = (pod: string): string => `${pod}.${pod.replace(/-\d+$/, '')}`;

/**
 * Three real OpenSearch nodes that all vote: two with data in the StatefulSet db, and one without in db-manager. Ready
 * means that the port is open, as in the project's chart. A client never stops writing.
 */
export class OpenSearch {
  readonly client: Client;
  readonly #world: World;

  /** Operators allocate only primaries during a restart. If that stays set, a restarted node gets no replica shard. */
  readonly recovery: SlowRecovery = {
    delay: () => this.#allocate('primaries'),
    // A cluster that has just lost a node may not answer at once.
    allow: () => until('allocation to be enabled', () => this.#allocate('all').catch(() => false)),
    hasRecovered: async (pod) => (await this.request('GET', '_cat/shards?h=state,node')).includes(`STARTED ${pod}`),
  };

  private constructor(world: World, client: Client) {
    this.#world = world;
    this.client = client;
  }

  static async start(world: World): Promise<OpenSearch> {
    const nodes = [...DATA_NODES, 'db-manager-0'];
    const settings = { SEEDS: nodes.map(hostOf).join(), MANAGERS: nodes.join() };
    const labels = { 'app.kubernetes.io/name': 'opensearch', 'app.kubernetes.io/instance': 'db' };
    const start = (name: string, replicas: number, ROLES: string): Promise<void> => {
      const server = {
        name: 'opensearch',
        image: IMAGE,
        command: script('server.sh'),
        env: envOf({ ...settings, ROLES, OPENSEARCH_HTTP_PORT_NUMBER: String(PORT) }),
        readinessProbe: { tcpSocket: { port: PORT }, periodSeconds: 2 },
      };
      const securityContext = { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 };
      return startServers(world, { name, replicas, labels, containers: [server], pod: { securityContext } });
    };
    await Promise.all([start('db', 2, 'data,cluster_manager'), start('db-manager', 1, 'cluster_manager')]);

    const env = envOf({ MEMBERS: DATA_NODES.map((pod) => `${hostOf(pod)}:${PORT}`).join() });
    const client = await Client.start(world, { name: 'writer', image: IMAGE, command: script('writer.sh'), env });
    const cluster = new OpenSearch(world, client);
    await cluster.green(3);
    return cluster;
  }

  request(method: string, target: string, body?: object, pod = 'db-manager-0'): Promise<string> {
    const data = body ? ['--json', JSON.stringify(body)] : [];
    const url = `http://${hostOf(pod)}:${PORT}/${target}`;
    return runIn(this.#world, pod, ['curl', '--silent', '--fail-with-body', '--request', method, ...data, url]);
  }

  /** Waits until the cluster is green with this many nodes. */
  async green(nodes: number): Promise<void> {
    const health = `_cluster/health?wait_for_status=green&wait_for_nodes=${nodes}`;
    await until('a green cluster', () => this.request('GET', health, undefined, 'db-0').catch(() => false));
  }

  #allocate(shards: string): Promise<string> {
    return this.request('PUT', '_cluster/settings', { persistent: { 'cluster.routing.allocation.enable': shards } });
  }

  /** Stops the client. */
  async expectNoWriteLost(): Promise<void> {
    const writes = await this.client.stop();
    await this.request('POST', 'writes/_refresh');
    const keysOn = async (pod: string): Promise<string[]> => {
      const found = await this.request('GET', 'writes/_search?size=10000&preference=_only_local', undefined, pod);
      return (JSON.parse(found) as { hits: { hits: { _id: string }[] } }).hits.hits.map(({ _id }) => _id);
    };
    for (const node of DATA_NODES) await expectWritesOn(node, writes, keysOn);
  }
}
