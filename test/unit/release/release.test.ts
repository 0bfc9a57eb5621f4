import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { load } from 'js-yaml';
import { afterAll, expect, test } from 'vitest';
import { ROOT } from '../../../scripts/build/bundle.ts';
import { binaryName, hostPlatform, nameOf, PLATFORMS } from '../../../scripts/build/platforms.ts';
import { archiveName, checksums, VERSION, writeArchive } from '../../../scripts/release/archive.ts';
import { krewManifest } from '../../../scripts/release/manifest.ts';
import { nodeNotice } from '../../../scripts/release/node-runtime.ts';
import { packageNotices } from '../../../scripts/release/notices.ts';
import { releaseOptions } from '../../../scripts/release/options.ts';
import { ensureTool, execute } from '../../../scripts/sandbox/tools.ts';
import { installWithKrew } from '../../support/krew.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-release-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

// Packing doesn't look inside a binary. e2e/install.test.ts packs and runs the real one.
const archives = await Promise.all(
  PLATFORMS.map((platform) => {
    const binary = path.join(folder, platform.nodePackage);
    fs.writeFileSync(binary, nameOf(platform));
    return writeArchive({ platform, binary, notices: 'notices' }, folder);
  }),
);
const manifest = krewManifest(archives, { url: 'https://downloads.test/v/' });

test('the manifest points at the download address', () => {
  expect(load(manifest).spec.platforms.map(({ uri }) => uri)).toEqual(
    ['linux_amd64.tar.gz', 'linux_arm64.tar.gz', 'darwin_amd64.tar.gz', 'darwin_arm64.tar.gz', 'windows_amd64.zip'].map(
      (ending) => `https://downloads.test/v/kubectl-sts-storage_${VERSION}_${ending}`,
    ),
  );
});

const manifestFile = path.join(folder, 'krew-manifest.yaml');
fs.writeFileSync(manifestFile, manifest);

function install(file, platform) {
  const root = fs.mkdtempSync(path.join(folder, 'krew-'));
  return installWithKrew({ manifest: file, archive: path.join(folder, archiveName(platform)), platform, root });
}

test.each(PLATFORMS)('krew accepts the committed manifest for $os/$arch, but not another archive', async (platform) => {
  const committed = path.join(ROOT, 'krew-manifest.yaml');
  expect(load(fs.readFileSync(committed, 'utf8')).spec.version, 'run npm run release').toBe(VERSION);
  // The checksum is the last thing that it looks at, after the manifest's form and the platform.
  await expect(install(committed, platform)).rejects.toThrow('checksum does not match');
});

test.each(PLATFORMS)('krew installs the archive for $os/$arch', async (platform) => {
  const bin = await install(manifestFile, platform);
  const installed = path.join(bin, '../store/sts-storage', VERSION);
  const link = path.join(bin, binaryName(platform));
  expect(fs.readFileSync(link, 'utf8')).toBe(nameOf(platform));
  if (platform.os !== 'windows') expect(fs.statSync(link).mode & 0o100).toBe(0o100);
  const filesIn = (root) => fs.readdirSync(root, { recursive: true }).filter((name) => name !== 'npm-launcher.sh');
  expect(filesIn(installed).sort()).toEqual(
    [binaryName(platform), 'LICENSE', 'THIRD_PARTY_NOTICES.txt', ...filesIn(path.join(ROOT, 'plugin'))].sort(),
  );
});

test('sha256sum accepts the checksums', async () => {
  fs.writeFileSync(path.join(folder, 'checksums.txt'), checksums(archives));
  const { stdout } = await execute('sha256sum', ['-c', 'checksums.txt'], { cwd: folder });
  expect(stdout.match(/: OK$/gm)).toHaveLength(5);
});

test('the notices hold the licence of each bundled package once, and that of Node', async () => {
  const files = ['src/main.ts', 'node_modules/react/index.js', 'node_modules/react/jsx-runtime.js'];
  files.push('node_modules/@kubernetes/client-node/dist/oidc_auth.js', 'node_modules/yoga-layout/dist/src/index.js');
  const notices = await packageNotices(files.map((file) => path.join(ROOT, file)));
  expect(notices.match(/(?<==\n)\S+(?= \d)/g)).toEqual(['@kubernetes/client-node', 'react', 'yoga-layout']);
  expect(notices).toMatch(/Apache License[^]*Permission is hereby granted[^]*Permission is hereby granted/);
  expect(await nodeNotice()).toMatch(/Node\.js is licensed[^]*OpenSSL/);
});

test('the release builds every platform unless some are named', () => {
  expect(releaseOptions([]).platforms).toEqual(PLATFORMS);
  expect(releaseOptions(['native']).platforms).toEqual([hostPlatform()]);
  expect(() => releaseOptions(['linux/x64'])).toThrow('"linux/x64" is not a platform');
  expect(() => releaseOptions(['--url', 'downloads.test'])).toThrow('must be an http(s) address');
});

test('actionlint accepts the workflows', { timeout: 300_000 }, async () => {
  const workflows = fs.globSync('.github/workflows/*.yaml', { cwd: ROOT });
  const args = ['-shellcheck', await ensureTool('shellcheck'), ...workflows];
  const { stdout } = await execute(await ensureTool('actionlint'), args, { cwd: ROOT }).catch((failure) => ({
    stdout: failure.stdout || failure.message,
  }));
  expect(stdout).toBe('');
});
