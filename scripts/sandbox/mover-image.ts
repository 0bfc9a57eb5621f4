import fs from 'node:fs';
import path from 'node:path';
import { MOVER_NODE_VERSION } from '../../src/model/mover-image.ts';
import { addProgram, SETPRIV } from './image.ts';
import { installFromCondaForge } from './packages/conda-forge.ts';
import { digest, ensureInstalled, ensureProgram, execute, type Program } from './tools.ts';

/** The Node.js of the default mover image. That image and this npm package both unpack the release from nodejs.org. */
export async function ensureMoverNode(): Promise<Program> {
  const name = `node-linux-${process.arch}`;
  const prefix = await ensureInstalled(`node-${MOVER_NODE_VERSION}`, async (folder) => {
    await execute('npm', ['install', '--no-bin-links', '--prefix', folder, `${name}@${MOVER_NODE_VERSION}`]);
  });
  const file = path.join(prefix, 'node_modules', name, 'bin/node');
  if (!/not found/.test((await execute('ldd', [file])).stdout)) return { file };
  // It needs libatomic, which not every system has.
  const libraries = await ensureInstalled('libgcc', (folder) => installFromCondaForge(['libgcc'], folder));
  return { file, libraries: path.join(libraries, 'lib') };
}

let image: Promise<string> | undefined;

/** Node.js and its libraries, with no shell. setpriv does what a container runtime would do from outside. */
export const ensureMoverImage = (): Promise<string> => (image ??= buildMoverImage());

async function buildMoverImage(): Promise<string> {
  const [node, setpriv] = [await ensureMoverNode(), await ensureProgram('setpriv')];
  const identity = digest(fs.readFileSync(import.meta.filename, 'utf8') + node.file + setpriv.file);
  return ensureInstalled(`image-node-${identity}`, async (root) => {
    fs.mkdirSync(path.join(root, 'bin'), { recursive: true });
    await addProgram(root, SETPRIV, setpriv);
    await addProgram(root, '/usr/local/bin/node', node);
    await execute('chmod', ['-R', 'a+rX', root]);
  });
}
