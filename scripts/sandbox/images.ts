import fs from 'node:fs';
import path from 'node:path';
import { addProgram, ensureImage } from './image.ts';
import { DEFAULT_MOVER_IMAGE } from '../../src/model/mover-image.ts';
import { MOVER_IMAGE } from './layout.ts';
import { ensureMoverImage } from './mover-image.ts';
import { RECIPES, type Recipe } from './image-recipes.ts';
import { installFromCondaForge } from './packages/conda-forge.ts';
import { unpackFromDebian } from './packages/debian.ts';
import { digest, ensureInstalled, execute } from './tools.ts';

const BUILDER = fs.readFileSync(import.meta.filename, 'utf8');

/** conda-forge's programs expect these of the system. */
const C_LIBRARY = /^lib(c|m|dl|rt|pthread|resolv|util|nss_files)\.so\.\d$/;

/** The folder with an image's files, fetched if this is its first use. Undefined if there is no such image. */
export async function pullImage(name: string): Promise<string | undefined> {
  if ([MOVER_IMAGE, DEFAULT_MOVER_IMAGE].includes(name)) return ensureMoverImage();
  if (!/^lab\.test\/|(^|\/)(busybox|pv-migrate-sshd)(:|@|$)/.test(name)) return undefined;
  const base = await ensureImage();
  const recipe = RECIPES[name];
  if (!recipe) return base;
  const identity = digest(
    path.basename(base) + BUILDER + JSON.stringify(recipe) + (recipe.node ? process.version : ''),
  );
  return ensureInstalled(`image-${name.split(/[/:]/)[1]}-${identity}`, (root) => buildImage(root, base, recipe));
}

async function buildImage(root: string, base: string, recipe: Recipe): Promise<void> {
  const { condaForge, debian, npm, node, users = {} } = recipe;
  fs.mkdirSync(path.join(root, 'etc'), { recursive: true });
  await execute('cp', ['-a', path.join(base, 'bin'), path.join(base, 'usr'), root]);
  if (debian) await addDebianPackages(root, debian);
  if (condaForge) {
    await addCLibrary(root);
    await installFromCondaForge(condaForge, path.join(root, 'usr/local'), '/usr/local');
  }
  // After micromamba, which refuses a /usr/local that exists.
  if (node) await addProgram(root, '/usr/local/bin/node', { file: process.execPath });
  if (npm) await execute('npm', ['install', '--global', '--ignore-scripts', '--prefix', `${root}/usr/local`, ...npm]);
  if (fs.existsSync(path.join(root, 'usr/local/bin/bash'))) {
    fs.rmSync(path.join(root, 'bin/bash'), { force: true });
    fs.symlinkSync('../usr/local/bin/bash', path.join(root, 'bin/bash'));
  }
  for (const [user, id] of Object.entries(users)) {
    fs.appendFileSync(path.join(root, 'etc/passwd'), `${user}:*:${id}:${id}::/:/bin/sh\n`);
    fs.appendFileSync(path.join(root, 'etc/group'), `${user}:x:${id}:\n`);
  }
  await execute('chmod', ['-R', 'a+rX', root]);
}

async function addCLibrary(root: string): Promise<void> {
  const { stdout } = await execute('ldd', [process.execPath]);
  const folder = path.dirname(/\/\S+\/libc\.so\.6/.exec(stdout)?.[0] ?? '');
  for (const name of fs.readdirSync(folder).filter((each) => C_LIBRARY.test(each))) {
    fs.copyFileSync(path.join(folder, name), path.join(root, 'usr/lib', name));
  }
}

async function addDebianPackages(root: string, packages: string[]): Promise<void> {
  const unpacked = path.join(root, 'debian');
  await unpackFromDebian(packages, unpacked, '/dev/null');
  for (const [from, to] of Object.entries({ usr: 'usr', bin: 'bin', sbin: 'usr/sbin', lib: 'usr/lib' })) {
    const folder = path.join(unpacked, from);
    if (fs.existsSync(folder)) await execute('cp', ['-a', '--remove-destination', `${folder}/.`, path.join(root, to)]);
  }
  fs.rmSync(unpacked, { recursive: true });
}
