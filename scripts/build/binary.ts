import { execFile } from 'node:child_process';
import { chmod, mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import path from 'node:path';
import { promisify } from 'node:util';
import { bundle } from './bundle.ts';
import { hostPlatform } from './platforms.ts';
import type { Platform } from './platforms.ts';

const PKG_PLATFORMS = { linux: 'linux', darwin: 'macos', windows: 'win' };

/** Joins a bundle and a platform's Node, which must be of the version that runs this, into one executable. */
export async function inject(script: string, node: string, platform: Platform, outFile: string): Promise<void> {
  const target = {
    nodeRange: `node${process.versions.node}`,
    platform: PKG_PLATFORMS[platform.os],
    arch: platform.arch.replace('amd64', 'x64'),
    output: outFile,
  };
  const options = {
    targets: [target],
    useLocalNode: true,
    nodePath: node,
    signature: process.platform === 'darwin',
    seaConfig: {
      // V8's code cache only fits the platform that built it. Any other prints a warning at every start.
      useCodeCache: platform === hostPlatform(),
      // The user's NODE_OPTIONS are meant for their own programs.
      execArgvExtension: 'none',
    },
  };
  const pkg = path.join(import.meta.dirname, 'inject.ts');
  await promisify(execFile)(process.execPath, [pkg, script, JSON.stringify(options)]);
  await chmod(outFile, 0o755);
}

/** Builds the program for this machine. `outFile` appears whole or not at all. */
export async function buildBinary(outFile: string): Promise<void> {
  const folder = path.dirname(path.resolve(outFile));
  await mkdir(folder, { recursive: true });
  const scratch = await mkdtemp(path.join(folder, '.build-'));
  try {
    const [script, binary] = [path.join(scratch, 'sts-storage.cjs'), path.join(scratch, path.basename(outFile))];
    await bundle(script);
    await inject(script, process.execPath, hostPlatform(), binary);
    await rename(binary, outFile);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
