import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { pullImage } from '../../../scripts/sandbox/images.ts';
import { until } from '../../../scripts/sandbox/until.ts';
import { runIn } from '../database.ts';
import type { World } from '../world.ts';
import {
  IMAGE,
  pageChecker,
  pgbench,
  replicasOf,
  service,
  statefulSet,
  writer,
  type PostgresOptions,
} from './manifests.ts';

export interface Acknowledgement {
  /** Of the whole row. */
  digest: string;
  /** Seconds since the epoch. */
  at: number;
}

const LEDGER = `create table ledger (
  id uuid primary key default gen_random_uuid(),
  written timestamptz not null default clock_timestamp(),
  payload text not null default repeat(md5(random()::text), 8))`;

const DEFAULTS = {
  ...{ name: 'db', replicas: 3, class: 'standard', size: '1Gi' },
  ...{ scale: 1, writesPerSecond: 50, settings: {}, pod: {} },
};

/** Real PostgreSQL: replica 0 is the primary, each commit waits for a standby, and a client never stops writing. */
export class Postgres {
  readonly replicas: string[];
  readonly #world: World;
  readonly #options: PostgresOptions;
  readonly #writer: string;

  private constructor(world: World, options: PostgresOptions) {
    this.#world = world;
    this.#options = options;
    this.#writer = writer(options).metadata.name;
    this.replicas = replicasOf(options);
  }

  /** Returns once a write has been acknowledged. */
  static async start(world: World, given: Partial<PostgresOptions> = {}): Promise<Postgres> {
    world.needsSandbox();
    // A node would fetch it too, but in silence, and against the clock of the waits below.
    await pullImage(IMAGE);
    const options = { ...DEFAULTS, password: randomBytes(12).toString('hex'), ...given };
    const postgres = new Postgres(world, options);
    const [set, client] = [statefulSet(options), writer(options)];
    world.confine(set.spec.template.spec ?? {});
    await world.apply(service(options));
    await world.api.create(world.path('statefulsets'), set);
    await world.ready(options.name);
    const primary = `${options.name}-0`;
    await postgres.#run(primary, ['pgbench', '--initialize', '--quiet', '--scale', String(options.scale)]);
    await postgres.query(primary, LEDGER);
    await world.api.create(world.path('pods'), client);
    await until('the writer to start', async () => (await world.pod(postgres.#writer)).status?.phase === 'Running');
    await postgres.writing();
    return postgres;
  }

  async startPgbench(transactionsPerSecond: number): Promise<void> {
    await this.#world.api.create(this.#world.path('pods'), pgbench(this.#options, transactionsPerSecond));
    const count = 'select count(*) > 0 from pgbench_history';
    await until('pgbench to commit', async () => (await this.query(`${this.#options.name}-0`, count))[0] === 't');
  }

  #run(pod: string, command: string[]): Promise<string> {
    return runIn(this.#world, pod, command);
  }

  /** One line for each row. */
  async query(replica: string, sql: string): Promise<string[]> {
    const rows = await this.#run(replica, ['psql', '--quiet', '--no-align', '--tuples-only', '--command', sql]);
    return rows.split('\n').slice(0, -1);
  }

  /** What the client was told is committed, from its own log. */
  async acknowledged(): Promise<Acknowledgement[]> {
    const log = await this.#world.api.text(`${this.#world.path('pods', this.#writer)}/log`);
    return [...log.matchAll(/^ack (\w{32}) ([\d.]+)$/gm)].map(([, digest = '', at]) => ({ digest, at: Number(at) }));
  }

  /** Waits for one more acknowledgement. */
  async writing(): Promise<void> {
    const { length } = await this.acknowledged();
    await until('a write to be acknowledged', async () => (await this.acknowledged()).length > length);
  }

  /** Returns all that was acknowledged. Fails if writes no longer succeed. */
  async stopWriting(): Promise<Acknowledgement[]> {
    await this.writing();
    await this.#run(this.#writer, ['touch', '/tmp/stop']);
    await until('the writer to stop', async () => (await this.#world.pod(this.#writer)).status?.phase === 'Succeeded');
    return this.acknowledged();
  }

  /** The replica, once it has replayed all that the primary wrote, has each of these rows unchanged. */
  async expectRows(replica: string, acknowledged: Acknowledgement[]): Promise<void> {
    assert.ok(acknowledged.length > 0, 'no write was ever acknowledged');
    const [position] = await this.query(`${this.#options.name}-0`, 'select pg_current_wal_flush_lsn()');
    const isCurrent = `select not pg_is_in_recovery() or pg_last_wal_replay_lsn() >= '${position}'`;
    await until(`${replica} to catch up`, async () => (await this.query(replica, isCurrent))[0] === 't');
    const stored = new Set(await this.query(replica, 'select md5(ledger::text) from ledger'));
    const missing = acknowledged.filter(({ digest }) => !stored.has(digest));
    assert.ok(missing.length === 0, `${replica} lacks ${missing.length} of ${acknowledged.length} acknowledged rows`);
  }

  /** Scales to no replicas, which leaves the claims. */
  async shutDown(): Promise<void> {
    const [world, { name }] = [this.#world, this.#options];
    for (const { metadata } of await world.pods(name)) world.watcher.excused.add(metadata.uid ?? '');
    await world.scale(0, name);
  }

  /** After `shutDown`. Returns how many pages pg_checksums read. */
  async expectPagesIntact(replica: string): Promise<number> {
    const report = await this.#world.shell('', pageChecker(this.#options, replica));
    const pages = Number(/Blocks scanned: +(\d+)\nBad checksums: +0\n/.exec(report)?.[1]);
    assert.ok(pages > 0, `pg_checksums vouched for no page of ${replica}:\n${report}`);
    return pages;
  }
}
