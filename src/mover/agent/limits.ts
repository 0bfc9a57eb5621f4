import fs from 'node:fs';

/** The container's limits, from the downward API. Without a limit, each is what the node has. */
const limitOf = (variable: string): number => Number(process.env[variable]) || Infinity;

export const memoryLimit = (): number => limitOf('MEMORY_LIMIT');

/** The kubelet counts a pod's log as ephemeral storage too, and keeps this much of it by default. */
const LOG_BYTES = 50 * 2 ** 20;

export function scratchLimit(folder: string): number {
  const { bavail, bsize } = fs.statfsSync(folder);
  const limit = limitOf('STORAGE_LIMIT');
  return Math.min(bavail * bsize, Math.max(limit / 2, limit - LOG_BYTES));
}
