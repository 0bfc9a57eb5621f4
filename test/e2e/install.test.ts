// Each way to install ends in a plugin that kubectl finds, and that works with no Node on PATH.
import fs from 'node:fs';
import path from 'node:path';
import { pathToFileURL } from 'node:url';
import { ROOT } from '../../scripts/build/bundle.ts';
import { hostPlatform } from '../../scripts/build/platforms.ts';
import { archiveName, writeArchive } from '../../scripts/release/archive.ts';
import { krewManifest } from '../../scripts/release/manifest.ts';
import { nodeNotice } from '../../scripts/release/node-runtime.ts';
import { execute, onPath } from '../../scripts/sandbox/tools.ts';
import { version } from '../../package.json';
import { expect, test } from '../support/fixture.ts';
import { installWithKrew } from '../support/krew.ts';

/** Runs kubectl with nothing on PATH but itself, the plugin's folder and these programs. */
function kubectlWith(world, pluginFolder, ...programs) {
  const bare = path.join(world.dir, 'bare');
  fs.mkdirSync(bare);
  fs.symlinkSync(path.join(world.stage.bin, 'kubectl'), path.join(bare, 'kubectl'));
  for (const program of programs) fs.symlinkSync(onPath(program), path.join(bare, program));
  const PATH = [pluginFolder, bare].join(path.delimiter);
  return (line, env = {}) => world.exec(`kubectl ${line}`, { env: { PATH, ...env } });
}

async function expectToMigrate(world, kubectl) {
  await world.statefulSet({ replicas: 1, class: 'standard' });
  const migration = await kubectl('sts-storage migrate db --to-class fast --yes --settle 0s');
  expect(migration.code, migration.output).toBe(0);
  expect((await world.claims()).map(({ spec }) => spec.storageClassName)).toEqual(['fast']);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
}

test.skipIf(process.env.STS_TEST_BUILD === 'bundle')('installed with krew, it migrates', async ({ world }) => {
  const platform = hostPlatform();
  const archive = await writeArchive(
    { platform, binary: world.stage.program[0], notices: await nodeNotice() },
    world.dir,
  );
  const manifest = path.join(world.dir, 'krew-manifest.yaml');
  fs.writeFileSync(manifest, krewManifest([archive], {}));
  const bin = await installWithKrew({
    manifest,
    archive: path.join(world.dir, archiveName(platform)),
    platform,
    root: path.join(world.dir, '.krew'),
  });
  const kubectl = kubectlWith(world, bin);

  const started = await kubectl('sts-storage --version', { NODE_OPTIONS: '--require=/not/ours.js' });
  expect(started).toMatchObject({ code: 0, stdout: expect.stringContaining(version), stderr: '' });

  await expectToMigrate(world, kubectl);
});

/** The user's own npm and Node, without what `npm test` has put in front of them. */
function npm(cwd, ...args) {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(?!config_(registry|cache|userconfig)$)/.test(name),
  );
  const folders = process.env.PATH.split(path.delimiter).filter((folder) => !folder.includes('node_modules'));
  const env = { ...Object.fromEntries(inherited), PATH: folders.join(path.delimiter) };
  return execute('npm', [...args, '--prefer-offline', '--no-audit', '--loglevel=error'], { cwd, env });
}

async function tarball(folder) {
  await npm(ROOT, 'pack', '--pack-destination', folder);
  return path.join(folder, `kubectl-sts-storage-${version}.tgz`);
}

/** Of the work tree as it is now. */
async function gitUrl(folder) {
  const repository = path.join(folder, 'repository');
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'];
  await execute('git', ['init', '--bare', repository]);
  for (const args of [
    ['add', '--all'],
    ['commit', '--no-verify', '--message=test'],
  ]) {
    await execute('git', [...identity, `--git-dir=${repository}`, `--work-tree=${ROOT}`, ...args], { cwd: ROOT });
  }
  return `git+${pathToFileURL(repository)}`;
}

async function expectGlobalInstallToWork(world, source, ...flags) {
  const prefix = path.join(world.dir, 'npm');
  await npm(world.dir, 'install', '--global', '--prefix', prefix, ...flags, await source(world.dir));
  const bin = path.join(prefix, 'bin');
  expect(fs.realpathSync(path.join(bin, 'kubectl-sts_storage'))).toContain(fs.realpathSync(prefix));
  const kubectl = kubectlWith(world, bin, 'readlink', 'dirname');

  await expectToMigrate(world, kubectl);
  expect((await kubectl('__complete sts-storage status d')).stdout).toBe('db\n:4\n');
}

test("npm install -g from npm pack's tarball", { timeout: 600_000 }, ({ world }) =>
  expectGlobalInstallToWork(world, tarball),
);

test('npm install -g from a git URL', { timeout: 600_000 }, ({ world }) => expectGlobalInstallToWork(world, gitUrl));

test('npm install -g --install-links from a git URL', { timeout: 600_000 }, ({ world }) =>
  expectGlobalInstallToWork(world, gitUrl, '--install-links'),
);
