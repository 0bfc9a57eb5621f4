import fs from 'node:fs';
import path from 'node:path';
import { digest, ensureInstalled, ensureProgram, ensureTool, execute, type Program, type Tool } from './tools.ts';

export const SETPRIV = '/usr/libexec/setpriv';

const PROGRAMS: Record<string, Tool> = {
  '/bin/busybox': 'busybox',
  '/usr/bin/rsync': 'rsync',
  '/usr/bin/ssh': 'ssh',
  '/usr/bin/ssh-keygen': 'ssh-keygen',
  '/usr/sbin/sshd': 'sshd',
  '/usr/bin/getfattr': 'getfattr',
  '/usr/bin/setfattr': 'setfattr',
  '/usr/bin/getfacl': 'getfacl',
  '/usr/bin/setfacl': 'setfacl',
  [SETPRIV]: 'setpriv',
};

let image: Promise<string> | undefined;

/** A folder with busybox as the only shell and core tools, plus rsync and OpenSSH: what a small Alpine image has. */
export const ensureImage = (): Promise<string> => (image ??= buildImage());

async function buildImage(): Promise<string> {
  const programs = new Map<string, Program>();
  for (const [target, tool] of Object.entries(PROGRAMS)) programs.set(target, await ensureProgram(tool));
  const contents = [...programs.values()].map(({ file }) => `${file} ${fs.statSync(file).mtimeMs}`);
  const recipe = fs.readFileSync(import.meta.filename, 'utf8');
  return ensureInstalled(`image-${digest(recipe + contents.join())}`, async (root) => {
    for (const [target, program] of programs) await addProgram(root, target, program);
    const { stdout } = await execute(await ensureTool('busybox'), ['--list']);
    const applets = stdout.split('\n').filter((applet) => applet && applet !== 'busybox');
    for (const applet of applets) fs.symlinkSync('busybox', path.join(root, 'bin', applet));
    link(root, '/usr/bin/env', '/bin/busybox');
    await execute('chmod', ['-R', 'a+rX', root]);
  });
}

function write(root: string, target: string, bytes: Buffer): void {
  fs.mkdirSync(path.dirname(path.join(root, target)), { recursive: true });
  fs.writeFileSync(path.join(root, target), bytes, { mode: 0o755 });
}

function link(root: string, from: string, to: string): void {
  fs.mkdirSync(path.dirname(path.join(root, from)), { recursive: true });
  fs.rmSync(path.join(root, from), { force: true });
  fs.symlinkSync(path.relative(path.dirname(from), to), path.join(root, from));
}

export async function addProgram(root: string, target: string, { file, libraries }: Program): Promise<void> {
  const prefix = path.resolve(fs.realpathSync(file), '../..');
  const original = fs.readFileSync(file, 'latin1');
  const isConda = fs.existsSync(path.join(prefix, 'conda-meta'));
  // Conda's files keep a folder of their own, because its libraries have the system's names and other versions.
  const apart = (each: string): string | undefined =>
    isConda && path.resolve(each).startsWith(`${prefix}/`)
      ? path.join('/usr/conda', digest(prefix), path.relative(prefix, each))
      : undefined;

  const place = apart(fs.realpathSync(file)) ?? target;
  write(root, place, Buffer.from(isConda ? moveToUsr(original, prefix) : original, 'latin1'));
  if (place !== target) link(root, target, place);

  const env = { ...process.env, ...(libraries && { LD_LIBRARY_PATH: libraries }) };
  // ldd fails on a static program, which needs nothing.
  const { stdout } = await execute('ldd', [fs.realpathSync(file)], { env }).catch(() => ({ stdout: '' }));
  for (const [library] of stdout.matchAll(/\/\S+(?= \(0x)/g)) {
    write(root, apart(library) ?? `/usr/lib/${path.basename(library)}`, fs.readFileSync(library));
  }
  // OpenSSH 9.8 and later run parts of the server as programs of their own.
  if (target !== '/usr/sbin/sshd') return;
  for (const [part] of original.matchAll(/(?<=\0)\/[^\0\s]+\/sshd-(session|auth)(?=\0)/g)) {
    await addProgram(root, part.startsWith(`${prefix}/`) ? `/usr${part.slice(prefix.length)}` : part, { file: part });
  }
}

/** Conda writes its folder into a program's strings. Each keeps its length, padded with NULs. */
function moveToUsr(program: string, prefix: string): string {
  return program.replace(/[^\0]+/g, (text) =>
    text.includes(prefix) ? text.replaceAll(prefix, '/usr').padEnd(text.length, '\0') : text,
  );
}
