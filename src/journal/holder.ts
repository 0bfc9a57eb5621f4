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

/** Equal for two processes only if they see the same process ids. Known on Linux alone. */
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
  /** For its lease. */
  metadata: Pick<Metadata, 'annotations' | 'ownerReferences'>;
  /** How long it goes by a renewal, where a rival may not wait for the lease to run out. */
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

/** Spares the wait for a lease to run out when its holder ran on this machine and is gone. */
export function hasDiedHere(lease: Lease): boolean {
  const [table, pid] = (lease.metadata.annotations?.[PROCESS] ?? '').split('/');
  if (!table || table !== processTable() || !/^[1-9]\d*$/.test(pid ?? '')) return false;
  try {
    process.kill(Number(pid), 0);
    return false;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}
