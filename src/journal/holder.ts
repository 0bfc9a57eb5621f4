import { createHash, randomBytes } from 'node:crypto';
import { readFileSync, readlinkSync } from 'node:fs';
import os from 'node:os';
import type { Lease, Metadata } from '../model/objects.ts';

const PROCESS = 'sts-storage/process';

export function whoAmI(): string {
  try {
    return `${os.userInfo().username}@${os.hostname()}`;
  } catch {
    // A container's user may have no passwd entry.
    return `uid-${process.getuid?.()}@${os.hostname()}`;
  }
}

/**
 * An id that two processes share only if they are in the same PID namespace of one machine. Undefined except on Linux.
 */
function processTable(): string | undefined {
  try {
    const identity = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') + readlinkSync('/proc/self/ns/pid');
    return createHash('sha256').update(identity).digest('hex').slice(0, 16);
  } catch {
    return undefined;
  }
}

export interface Holder {
  identity: string;
  /** Metadata to put on the Lease. */
  metadata: Pick<Metadata, 'annotations' | 'ownerReferences'>;
  /** How long after a renewal it may write. It is set if another process can take the lock before the Lease expires. */
  trustMs?: number;
}

export function newHolder(who = whoAmI()): Holder {
  return {
    identity: `${who} (pid ${process.pid}, run ${randomBytes(3).toString('hex')})`,
    metadata: { annotations: { [PROCESS]: `${processTable() ?? 'unknown'}/${process.pid}` } },
  };
}

export const isHeldAs = (lease: Lease | undefined, who: string): boolean =>
  lease?.spec.holderIdentity?.startsWith(`${who} (pid `) ?? false;

/**
 * Whether the Lease's holder ran on this machine and has exited. Then there is no need to wait for the Lease to expire.
 */
export function hasExitedLocally(lease: Lease): boolean {
  const [table, pid] = (lease.metadata.annotations?.[PROCESS] ?? '').split('/');
  if (!table || table !== processTable() || !/^[1-9]\d*$/.test(pid ?? '')) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
