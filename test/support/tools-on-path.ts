import path from 'node:path';
import { ensureToolFolder, type Tool } from '../../scripts/sandbox/tools.ts';

/** What tests call by name, beyond the shells and core tools that every Linux has. */
const TOOLS: Tool[] = ['rsync', 'busybox', 'getfattr', 'setfattr', 'getfacl', 'setfacl', 'script', 'python3'];

export default async function setup(): Promise<void> {
  if (process.platform !== 'linux') return;
  process.env.PATH = [await ensureToolFolder(TOOLS), process.env.PATH].join(path.delimiter);
}
