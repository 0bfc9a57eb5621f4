import fs from 'node:fs';
import path from 'node:path';

/** Undefined if the process has exited, or we may not inspect it. */
function looking<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch {
    return undefined;
  }
}

const identityOf = (folder: string): string | undefined =>
  looking(() => {
    const { dev, ino } = fs.statSync(folder, { bigint: true });
    return `${dev}:${ino}`;
  });

const processes = (): number[] => fs.readdirSync('/proc').map(Number).filter(Number.isInteger);

/** The processes whose root directory is a container of this sandbox, or of one pod. */
export function containerProcesses(dir: string, podUid = '*'): number[] {
  const roots = new Set(
    fs.globSync(`pods/${podUid}/*/root`, { cwd: dir }).map((root) => identityOf(path.join(dir, root))),
  );
  roots.delete(undefined);
  return processes().filter((pid) => roots.has(identityOf(`/proc/${pid}/root`)));
}

/**
 * The processes in a supervisor's group that name one of its directories. The id alone may be reused after a reboot.
 */
export function groupProcesses(group: number, folders: string[]): number[] {
  const read = (pid: number, file: string): string =>
    looking(() => fs.readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';
  const groupOf = (pid: number): number => Number(read(pid, 'stat').split(') ').at(-1)?.split(' ')[2]);
  const namesFolder = (line: string): boolean =>
    folders.some((each) => line.includes(`${each}\0`) || line.includes(`${each}/`));
  return processes().filter((pid) => groupOf(pid) === group && namesFolder(read(pid, 'cmdline')));
}

/** A container that has changed its user outlives bubblewrap, which no longer has permission to signal it. */
export function killAll(pids: number[]): void {
  for (const pid of pids) looking(() => process.kill(pid, 'SIGKILL'));
}
