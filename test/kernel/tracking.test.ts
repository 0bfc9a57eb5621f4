// Write tracking on a real kernel, in a QEMU guest: npm run test:kernel
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { GuestMover, INSTANCES } from '../../scripts/lab/kernel-rig/guest-mover.ts';
import { Guest } from '../../scripts/lab/kernel-rig/guest.ts';
import {
  DIFFERENCES,
  DISKS,
  FILE_BYTES,
  FILES,
  fill,
  FRAGMENT,
  MAINTAIN,
  randomChanges,
  RESET,
  STACKS,
} from './disks.ts';

const SEED = Number(process.env.STS_MOVER_SEED ?? 20);
const OURS = `${INSTANCES}/sts-storage-*`;
const OTHER_TRACER = `cd /sys/kernel/tracing; cat tracing_on trace_options set_event instances/other/set_event instances/other/tracing_on`;
const writeToAll = (byte: number) =>
  `for file in /source/f?*; do xfs_io -d -c 'pwrite -q -S ${byte} 1m 8k' $file; done`;

let guest: Guest;
let mover: GuestMover;
let otherTracer: string;

beforeAll(async () => {
  guest = await Guest.boot([...DISKS]);
  await guest.sh(`mkdir ${INSTANCES}/other; echo 1 >${INSTANCES}/other/events/block/block_rq_complete/enable`);
  otherTracer = await guest.sh(OTHER_TRACER);
});

afterEach(async () => {
  await mover.stop();
  await guest.sh(RESET);
  expect([await guest.sh(`ls ${INSTANCES}`), await guest.sh(OTHER_TRACER)]).toEqual(['other\n', otherTracer]);
});

afterAll(() => guest[Symbol.asyncDispose]());

/** Catches up while the script runs over and over. */
async function catchUpDuring(script: string) {
  await guest.sh(': >/tmp/writing');
  const writer = guest.sh(`while [ -e /tmp/writing ]; do\n${script}\nsleep 0.5; done`);
  const [report] = await Promise.all([mover.catchUp().finally(() => guest.sh('rm /tmp/writing')), writer]);
  return report;
}

async function tracked(stack = 'disk') {
  await guest.sh(fill(stack, 'ext4'));
  mover = new GuestMover(guest);
  expect((await mover.catchUp()).tracking).toMatchObject({ state: 'on' });
}

async function finishIdentical() {
  const report = await mover.finish();
  expect(await guest.sh(DIFFERENCES)).toBe('');
  return report;
}

describe(`random changes (seed ${SEED})`, () => {
  const cases = Object.keys(STACKS).flatMap((stack) => ['ext4', 'xfs'].map((filesystem) => [filesystem, stack]));
  test.for(cases)('leave the trees identical, with %s on %s', async ([filesystem, stack]) => {
    const [first, second, third, last] = await randomChanges(
      SEED + cases.findIndex((each) => each.join() === [filesystem, stack].join()),
      filesystem,
      4,
    );
    await guest.sh(`${fill(stack, filesystem)}\n${FRAGMENT}`);
    mover = new GuestMover(guest);
    await catchUpDuring(first);
    await guest.sh(`${second}\n${MAINTAIN[filesystem]}`);
    await catchUpDuring(third);
    await guest.sh(`${last}\n${writeToAll(1)}`);

    const { tracking, readBytes } = await finishIdentical();

    if (stack === 'LVM') expect(tracking).toEqual({ state: 'off', reason: expect.stringContaining('device-mapper') });
    else expect([tracking.state, readBytes < (FILES * FILE_BYTES) / 3]).toEqual(['on', true]);
  });
});

test('of a block volume, only what was written is read', async () => {
  await guest.sh(
    "printf '2048,32768\\n36864,65536\\n' | sfdisk -q /dev/vdb; head -c 32M /dev/urandom >/dev/vdb2; sync",
  );
  mover = new GuestMover(guest, { source: '/dev/vdb2', target: '/dev/vdc' });
  await catchUpDuring('xfs_io -d -c "pwrite -q -S $(($(date +%s) % 256)) 5m 4k" /dev/vdb2');
  await mover.catchUp();
  await guest.sh(
    "xfs_io -c 'pwrite -q -S 7 9m 100' /dev/vdb2; blkdiscard -f -o 16M -l 64K /dev/vdb2; blkdiscard -fz -o 20M -l 32K /dev/vdb2",
  );

  const { readBytes } = await mover.finish();

  await guest.sh('blockdev --flushbufs /dev/vdb2; cmp -n 32M /dev/vdb2 /dev/vdc');
  expect(readBytes).toBe(4 * 32_768);
});

test('data that moves without being written is read', async () => {
  await tracked();
  await guest.sh("xfs_io -c 'fcollapse 1536k 64k' /source/f1; xfs_io -c 'finsert 1m 64k' /source/f1");
  const { tracking, readBytes } = await finishIdentical();
  expect([tracking.state, readBytes < FILE_BYTES]).toEqual(['on', true]);
});

test('of a renamed file, only what was written is read', async () => {
  await tracked();
  await guest.sh("mv /source/f1 /source/renamed; xfs_io -d -c 'pwrite -q -S 2 1m 8k' /source/renamed");
  expect(await finishIdentical()).toMatchObject({ tracking: { state: 'on' }, readBytes: 32_768 });
});

describe('the final pass reads everything', () => {
  test('after the trace buffer has overflowed', async () => {
    await tracked();
    const flood = "xfs_io -d -c 'pwrite -q -b 4k -S 3 0 2m' /source/f1";
    await guest.sh(`pid=$(cat /mover/tracker.pid); kill -STOP $pid; echo 4 >$(echo ${OURS})/buffer_size_kb
      ${writeToAll(2)}; ${flood}; kill -CONT $pid`);
    expect((await finishIdentical()).tracking.reason).toBe('the trace lost events');
  });

  test('after the trace has silently missed writes', async () => {
    await tracked();
    await guest.sh(
      `event=$(echo ${OURS})/events/block/block_rq_complete/enable; echo 0 >$event; ${writeToAll(2)}; echo 1 >$event`,
    );
    expect((await finishIdentical()).tracking.reason).toMatch(/differ from the disk's own count/);
  });

  test('after the trace has marked the wrong blocks', async () => {
    await guest.sh(
      `${fill('partition', 'ext4')}; echo 400000 >/tmp/start; mount --bind /tmp/start /sys/block/vdb/vdb2/start`,
    );
    mover = new GuestMover(guest);
    const { tracking } = await catchUpDuring('xfs_io -d -c "pwrite -q -S $(($(date +%s) % 256)) 1m 4k" /source/f1');
    await guest.sh(writeToAll(2));
    await finishIdentical();
    expect(tracking).toEqual({ state: 'off', reason: './f1 changed where no write was traced' });
  });

  test('with data=journal', async () => {
    await guest.sh(fill('disk', 'ext4', 'data=journal'));
    mover = new GuestMover(guest);
    expect((await mover.catchUp()).tracking).toEqual({ state: 'off', reason: 'vdb is mounted with data=journal' });
    await guest.sh("xfs_io -c 'pwrite -q -S 2 1m 8k' /source/f1");
    await finishIdentical();
  });

  test('after the tracker was killed, whose successor removes its instance', async () => {
    await tracked();
    await guest.sh(`kill -KILL $(cat /mover/tracker.pid); ${writeToAll(2)}`);
    expect(await guest.sh(`cat ${OURS}/tracing_on`)).toBe('0\n');
    await mover.run('tracker').reported(({ phase }) => phase === 'listening');
    expect(await guest.sh(`ls ${INSTANCES}`)).toBe('other\n');
    expect((await finishIdentical()).tracking.reason).toBe('the tracker container ended');
  });
});

test('a tracker that is restarted while the replica runs is trusted again after a full pass', async () => {
  await tracked();
  await guest.sh(`kill -KILL $(cat /mover/tracker.pid); ${writeToAll(2)}`);
  await mover.run('tracker').reported(({ phase }) => phase === 'listening');
  await mover.catchUp();
  await guest.sh(writeToAll(3));
  expect(await finishIdentical()).toMatchObject({ tracking: { state: 'on' }, readBytes: FILES * 32_768 });
});

test("a source pod that replaces another doesn't rely on what the receiver kept from the earlier trace", async () => {
  await guest.sh(fill('disk', 'ext4'));
  mover = new GuestMover(guest);
  await mover.startReceiver();
  await mover.catchUp();
  await mover.catchUp();
  await mover.deleteSourcePod();
  await guest.sh(writeToAll(2));
  await mover.catchUp();
  await guest.sh(writeToAll(3));
  expect(await finishIdentical()).toMatchObject({ tracking: { state: 'on' }, readBytes: FILES * 32_768 });
});
