/** What an image adds to the basic one. */
export interface Recipe {
  /** Installed in /usr/local. */
  condaForge?: string[];
  /** Installed at Debian's usual paths, without their files in /etc and /var. */
  debian?: string[];
  /** Installed in /usr/local, without running their install scripts. They need `node`. */
  npm?: string[];
  /** The Node that runs the sandbox. */
  node?: true;
  /** By name. Each has a group of the same name and number. */
  users?: Record<string, number>;
}

export const RECIPES: Record<string, Recipe> = {
  'lab.test/old-node:1': { node: true },
  'lab.test/postgres:1': { condaForge: ['postgresql=18', 'bash'], users: { postgres: 999 } },
  'lab.test/etcd:1': { condaForge: ['etcd', 'bash'] },
  'lab.test/patroni:1': { debian: ['patroni', 'python3-etcd', 'postgresql', 'bash'], users: { postgres: 999 } },
  'lab.test/valkey:1': { condaForge: ['valkey-server=9', 'bash'] },
  'lab.test/redis:1': { condaForge: ['redis-server=8', 'bash'] },
  'lab.test/mongodb:1': { condaForge: ['mongodb=8.0', 'bash'], node: true, npm: ['mongosh@2.12.0'] },
  'lab.test/old-mongodb:1': { condaForge: ['mongodb=5.0', 'bash'] },
  'lab.test/mariadb-galera:1': {
    debian: ['mariadb-server', 'mariadb-backup', 'galera-4', 'bash', 'coreutils', 'findutils', 'grep', 'sed'],
    users: { mysql: 999 },
  },
  'lab.test/rabbitmq:1': { condaForge: ['rabbitmq-server=4.2', 'pika', 'bash'], users: { rabbitmq: 999 } },
  'lab.test/rabbitmq:3.13': { condaForge: ['rabbitmq-server=3.13', 'pika', 'bash'], users: { rabbitmq: 999 } },
  'lab.test/rabbitmq:3.12': { condaForge: ['rabbitmq-server=3.12', 'pika', 'bash'], users: { rabbitmq: 999 } },
  'lab.test/postgresql-repmgr:1': { debian: ['postgresql-15-repmgr', 'bash'], users: { postgres: 999 } },
  'lab.test/minio:1': { condaForge: ['minio-server', 'curl', 'bash'] },
  'lab.test/mysql:1': { condaForge: ['mysql-server=9', 'mysql-client=9', 'bash'], users: { mysql: 999 } },
  'lab.test/mariadb:1': { debian: ['mariadb-server', 'bash'], users: { mysql: 999 } },
  'lab.test/opensearch:1': {
    condaForge: ['opensearch=2.19', 'openjdk=21', 'curl', 'bash'],
    users: { opensearch: 1000 },
  },
  'lab.test/zookeeper:1': { debian: ['libzookeeper-java', 'python3-kazoo'], condaForge: ['openjdk=21', 'bash'] },
};
