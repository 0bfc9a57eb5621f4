import path from 'node:path';
import type { Platform } from '../../scripts/build/platforms.ts';
import { ensureTool, execute } from '../../scripts/sandbox/tools.ts';

interface Installation {
  manifest: string;
  archive: string;
  /** krew can install for a platform other than its own. */
  platform: Platform;
  root: string;
}

/** `kubectl krew install` from files. Resolves to the folder that krew wants on PATH. */
export async function installWithKrew({ manifest, archive, platform, root }: Installation): Promise<string> {
  // Left alone, krew now and then asks GitHub for a newer version of itself.
  const env = {
    HOME: root,
    KREW_ROOT: root,
    KREW_OS: platform.os,
    KREW_ARCH: platform.arch,
    KREW_NO_UPGRADE_CHECK: '1',
  };
  const installing = execute(await ensureTool('krew'), ['install', '--manifest', manifest, '--archive', archive], {
    env,
  });
  // It also takes names of plugins from its input.
  installing.child.stdin?.end();
  await installing;
  return path.join(root, 'bin');
}
