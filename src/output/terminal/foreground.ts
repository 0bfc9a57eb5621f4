import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';

/** Our process group, and the one that has the terminal. */
function processGroups(): string[] {
  if (process.platform === 'linux') {
    const [, , own = '', , , terminal = ''] = readFileSync('/proc/self/stat', 'utf8')
      .replace(/^.*\) /s, '')
      .split(' ');
    return [own, terminal];
  }
  const { stdout } = spawnSync('ps', ['-o', 'pgid=', '-o', 'tpgid=', '-p', String(process.pid)], { timeout: 2000 });
  return String(stdout).trim().split(/\s+/);
}

/** A background job that reads keys is stopped at once, perhaps with a replica down. With no job control, none is. */
export function isInForeground(): boolean {
  try {
    const [own, terminal] = process.platform === 'win32' ? [] : processGroups();
    return !(Number(terminal) > 0) || own === terminal;
  } catch {
    return true;
  }
}
