// The databases of failover.bench.ts. To add one, start its test servers, and say what a user would do by hand.
import { runIn, type Client } from '../../test/support/database.ts';
import { Etcd } from '../../test/support/etcd/etcd.ts';
import { MinIo } from '../../test/support/minio/minio.ts';
import { Mysql } from '../../test/support/mysql/mysql.ts';
import { OpenSearch } from '../../test/support/opensearch/opensearch.ts';
import { Patroni } from '../../test/support/patroni/patroni.ts';
import { RedisCluster } from '../../test/support/redis-cluster/redis-cluster.ts';
import type { SlowRecovery } from '../../test/support/slow-recovery.ts';
import type { World } from '../../test/support/world.ts';
import { ZooKeeper } from '../../test/support/zookeeper/zookeeper.ts';
import { until } from '../sandbox/until.ts';

export interface Servers {
  database: { client: Client; expectNoWriteLost(): Promise<unknown> };
  /** Each change of leader raises it. */
  term?(): Promise<number>;
  switchOver?(turn: number): Promise<unknown>;
  /** The pod to restart by hand: a follower if the leader can hand over, and otherwise the leader. */
  podToRestart(): Promise<string>;
  /** Whether a pod that is Ready again has also rejoined the others. */
  hasRecovered(pod: string): Promise<unknown>;
}

export interface Subject {
  title: string;
  app: string;
  /** Gives each PV a filesystem of its own, in memory. Otherwise all PVs are directories on the machine's disk. */
  hasOwnFilesystems?: true;
  start(world: World): Promise<Servers>;
}

/** When the leader restarts, the other members also have to connect again. */
async function allRecovered(world: World, { hasRecovered }: SlowRecovery): Promise<boolean> {
  return (await Promise.all(world.replicas().map(hasRecovered))).every(Boolean);
}

async function startEtcd(world: World): Promise<Servers> {
  const database = await Etcd.start(world, { pauseSeconds: 0.05 });
  return {
    database,
    term: async () => (await database.leadership()).term,
    async switchOver() {
      const { leader, followerId } = await database.leadership();
      // etcdctl 3.4 reads this variable twice for a move, and then fails.
      const move = 'own=$ETCDCTL_ENDPOINTS; unset ETCDCTL_ENDPOINTS; etcdctl --endpoints "$own" move-leader "$0"';
      return runIn(world, leader, ['sh', '-c', move, followerId]);
    },
    podToRestart: async () => ((await database.leadership()).leader === 'db-0' ? 'db-1' : 'db-0'),
    hasRecovered: (pod) => database.etcdctl(pod, 'endpoint', 'health').then(() => true),
  };
}

export const SUBJECTS: Subject[] = [
  {
    title: 'Patroni',
    app: 'patroni',
    async start(world) {
      const database = await Patroni.start(world, { loopSeconds: 2 });
      return {
        database,
        term: async () => (await database.leadership()).term,
        async switchOver() {
          const { leader, followers } = await database.leadership();
          return database.patronictl(leader, 'switchover', '--force', '--candidate', followers[0] ?? '');
        },
        podToRestart: async () => (await database.leadership()).followers[0] ?? '',
        hasRecovered: () => database.leadership(),
      };
    },
  },
  { title: 'etcd, with all PVs on one disk', app: 'etcd', start: startEtcd },
  { title: 'etcd, with a filesystem for each PV', app: 'etcd', hasOwnFilesystems: true, start: startEtcd },
  {
    title: 'Redis Cluster',
    app: 'redis-cluster',
    async start(world) {
      const database = await RedisCluster.start(world);
      return {
        database,
        term: async () => (await database.leadership()).term,
        switchOver: (turn) => database.failOver(turn),
        podToRestart: async () => ((await database.leadership()).masters.includes('db-0') ? 'db-3' : 'db-0'),
        hasRecovered: database.recovery.hasRecovered,
      };
    },
  },
  {
    title: 'MinIO',
    app: 'minio',
    async start(world) {
      const database = await MinIo.start(world, { pauseSeconds: 0.05 });
      return { database, podToRestart: () => database.serverInUse(), hasRecovered: () => database.isWhole() };
    },
  },
  {
    title: 'MariaDB',
    app: 'mysql',
    async start(world) {
      const database = await Mysql.start(world, 'mariadb');
      return { database, podToRestart: async () => 'db-0', hasRecovered: () => allRecovered(world, database.recovery) };
    },
  },
  {
    title: 'OpenSearch',
    app: 'opensearch',
    async start(world) {
      const database = await OpenSearch.start(world);
      const podToRestart = async (): Promise<string> =>
        /^p (\S+)/m.exec(await database.request('GET', '_cat/shards/writes?h=prirep,node'))?.[1] ?? '';
      return { database, podToRestart, hasRecovered: database.recovery.hasRecovered };
    },
  },
  {
    title: 'ZooKeeper',
    app: 'zookeeper',
    async start(world) {
      const database = await ZooKeeper.start(world);
      const podToRestart = (): Promise<string> =>
        until('a leader', async () => {
          for (const pod of ZooKeeper.replicas) if ((await database.modeOf(pod)) === 'leader') return pod;
          return undefined;
        });
      return { database, podToRestart, hasRecovered: () => allRecovered(world, database.recovery) };
    },
  },
];
