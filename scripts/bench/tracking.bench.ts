// Write tracking in the kernel rig: real PostgreSQL under writes, on disks that are throttled to be the limit.
// STS_BENCH_TRACKED_SCALE (default 20) is pgbench's scale for the larger database, and STS_BENCH_DISK_MIB (default 5) the disks' rate.
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { ensureRigDisk } from '../lab/kernel-rig/disk.ts';
import { GuestMover } from '../lab/kernel-rig/guest-mover.ts';
import { Guest } from '../lab/kernel-rig/guest.ts';
import { librariesIn } from '../sandbox/packages/debian.ts';
import { execute, onPath } from '../sandbox/tools.ts';
import { ratio, secondsOf, type Figure } from './figure.ts';
import { PEERS, peerScript, QUICK_PEERS, sshSetUp, type Peer } from './peers.ts';

const SCALE = Number(process.env.STS_BENCH_TRACKED_SCALE ?? 20);
const BYTES_PER_SECOND = Number(process.env.STS_BENCH_DISK_MIB ?? 5) * 2 ** 20;
const [TRANSACTIONS_PER_SECOND, SECONDS_BEFORE_STOP] = [2, 5];
const TOOLS = { rsync: '/usr/bin/rsync', ssh: 'ssh', sshd: '/usr/sbin/sshd', keygen: 'ssh-keygen', folder: '/tmp' };
const AS_POSTGRES = 'setpriv --reuid=999 --regid=999 --clear-groups';
const DROP_CACHE = "sync; find /source /target -type f -size +63k -exec xfs_io -r -c 'fadvise -d 0 1g' {} ';'";
const NOBODY = 65_534;

/** The guest's PostgreSQL fills the disk on this machine, where that takes seconds. */
async function makeDisk(dir: string, scale: number): Promise<string> {
  const [{ files }, root, image] = [await ensureRigDisk(), path.join(dir, 'root'), path.join(dir, 'source.img')];
  fs.mkdirSync(root);
  for (const folder of [dir, root]) fs.chmodSync(folder, 0o777);
  const script = `initdb -U postgres --no-sync --no-locale --wal-segsize=1 data
    printf '%s\\n' "listen_addresses=''" wal_level=minimal max_wal_senders=0 max_wal_size=8MB autovacuum=off jit=off >>data/postgresql.conf
    pg_ctl -D data -o "-k $PWD" -l /dev/null start; pgbench -h $PWD -U postgres -i -s ${scale} postgres; pg_ctl -D data stop`;
  const env = { PATH: `${files}/usr/lib/postgresql/15/bin:/usr/bin:/bin`, LD_LIBRARY_PATH: librariesIn(files) };
  await execute('/bin/sh', ['-ec', script], { cwd: root, env, uid: process.getuid?.() || NOBODY });
  await execute(onPath('mkfs.ext4') ?? 'mkfs.ext4', [
    '-q',
    '-b',
    '4096',
    '-E',
    'lazy_itable_init=0',
    '-d',
    root,
    image,
    '2G',
  ]);
  return image;
}

class Database {
  readonly guest: Guest;
  #load?: Promise<unknown>;

  constructor(guest: Guest) {
    this.guest = guest;
  }

  async start(): Promise<void> {
    await this.guest.sh(
      `${AS_POSTGRES} pg_ctl -D /source/data -o '-k /tmp' -l /tmp/postgres.log -t 300 start >/dev/null 2>&1`,
    );
    // Without -L it would make up in a burst for the transactions that a warm pass has delayed.
    const pgbench = `pgbench -h /tmp -U postgres -n -R ${TRANSACTIONS_PER_SECOND} -L 2000 -T 86400 postgres`;
    this.#load = this.guest.sh(`${pgbench} >/dev/null 2>&1 || :`);
  }

  async throughput(): Promise<number> {
    return Number(
      /^tps = ([\d.]+)/m.exec(await this.guest.sh('pgbench -h /tmp -U postgres -n -c 2 -T 10 postgres'))?.[1],
    );
  }

  async stop(): Promise<void> {
    await sleep(SECONDS_BEFORE_STOP * 1000);
    await this.guest.sh(`${AS_POSTGRES} pg_ctl -D /source/data -t 300 stop`);
    await this.#load;
  }
}

type Final = Record<'seconds' | 'read' | 'written', number>;

/** Catches up, and times the final pass that follows `change`, from its first report to its last. */
async function finalPass(
  guest: Guest,
  isTracked: boolean,
  change: (mover: GuestMover) => Promise<unknown>,
): Promise<Final> {
  const mover = new GuestMover(guest, isTracked ? {} : { tracker: undefined });
  await mover.catchUp();
  await change(mover);
  await guest.sh(DROP_CACHE);
  const { at, readBytes: read = NaN, writtenBytes: written = NaN, tracking } = await mover.finish();
  if (isTracked && tracking?.state !== 'on') throw new Error(`Writes were not tracked: ${tracking?.reason}`);
  const began = mover.source?.reports.find(({ holdId }) => holdId)?.at ?? NaN;
  await mover.stop();
  return { seconds: (at - began) / 1000, read, written };
}

type PeerTime = { peer: Peer; seconds: number };

async function timePeer(database: Database, peer: Peer): Promise<PeerTime> {
  if (peer.isWarm) await database.start().then(() => database.stop());
  await database.guest.sh(`${peer.isWarm ? '' : 'rm -rf /target/data;'} ${DROP_CACHE}`);
  return { peer, seconds: await secondsOf(() => database.guest.sh(peerScript(peer, '/source', '/target', TOOLS))) };
}

async function withDatabase<T>(scale: number, measure: (database: Database) => Promise<T>): Promise<T> {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-bench-'));
  try {
    const images = [await makeDisk(dir, scale), 2 ** 31];
    await using guest = await Guest.boot(
      images.map((image) => ({ bus: 'virtio', image, bytesPerSecond: BYTES_PER_SECOND })),
    );
    await guest.sh(`mkfs.ext4 -q -J size=16 -N 8192 /dev/vdc; mount /dev/vdb /source; mount /dev/vdc /target
      chown -R 999:999 /source/data; ${sshSetUp(TOOLS)}`);
    return await measure(new Database(guest));
  } finally {
    fs.rmSync(dir, { recursive: true, force: true });
  }
}

async function underLoad(database: Database, isTracked: boolean, meanwhile?: () => Promise<unknown>): Promise<Final> {
  await database.start();
  return finalPass(database.guest, isTracked, async (mover) => {
    await meanwhile?.();
    // Most of what has changed is still in PostgreSQL's own buffers.
    await database.guest.sh('psql -h /tmp -U postgres -qc checkpoint');
    if (isTracked) await mover.catchUp();
    await database.stop();
  });
}

/** Overwrites a random half of the largest file's blocks, which ruins the database. */
const rewriteHalf = (byte: number): string =>
  `file=$(ls -S /source/data/base/*/* | head -n 1)
   node -e "const fd = fs.openSync('$file', 'r+'); for (let at = 0; at < fs.fstatSync(fd).size; at += 32768) Math.random() < 0.5 && fs.writeSync(fd, Buffer.alloc(8192, ${byte}), 0, 8192, at)"`;

async function smaller(database: Database): Promise<{ final: Final; figures: Figure[] }> {
  const { guest } = database;
  const final = await underLoad(database, true);
  let traced = NaN;
  await underLoad(database, true, async () => (traced = await database.throughput()));
  await database.start();
  const plain = await database.throughput();
  await database.stop();
  const times: PeerTime[] = [];
  for (const peer of PEERS) times.push(await timePeer(database, peer));
  const [tracked, untracked] = [
    await finalPass(guest, true, () => guest.sh(rewriteHalf(1))),
    await finalPass(guest, false, () => guest.sh(rewriteHalf(2))),
  ];
  const figures: Figure[] = [
    ...times.map(({ peer, seconds }) => ratio(`Smaller: tracked final pass ÷ ${peer.name}`, final.seconds, seconds)),
    ratio('Smaller, with half of the blocks changed: tracked ÷ untracked', tracked.seconds, untracked.seconds),
    {
      measure: "pgbench's throughput while traced ÷ not",
      value: traced / plain,
      unit: '×',
      from: `${traced.toFixed(0)} ÷ ${plain.toFixed(0)} a second`,
    },
  ];
  return { final, figures };
}

export async function run(): Promise<Figure[]> {
  const { final, figures } = await withDatabase(SCALE / 10, smaller);
  return withDatabase(SCALE, async (database) => {
    const [tracked, untracked] = [await underLoad(database, true), await underLoad(database, false)];
    const times: PeerTime[] = [];
    for (const peer of QUICK_PEERS) times.push(await timePeer(database, peer));
    const fastest = Math.min(...times.map(({ seconds }) => seconds));
    const kib = (bytes: number): string => `${(bytes / 1024).toFixed(0)} KiB`;
    return [
      ...times.map(({ peer, seconds }) => ratio(`Tracked final pass ÷ ${peer.name}`, tracked.seconds, seconds)),
      ratio(`Untracked final pass, which read ${kib(untracked.read)} ÷ the fastest peer`, untracked.seconds, fastest),
      ratio('Tracked final pass ÷ the same with a tenth of the data', tracked.seconds, final.seconds),
      {
        measure: 'Bytes read in it ÷ bytes in changed blocks',
        value: tracked.read / tracked.written,
        unit: '×',
        from: `${kib(tracked.read)} ÷ ${kib(tracked.written)}`,
      },
      ...figures,
    ];
  });
}
