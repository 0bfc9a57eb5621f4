import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ensureTool, execute } from '../../../scripts/sandbox/tools.ts';

function putOnPath(name: string, output: string) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-tools-'));
  const file = path.join(folder, name);
  fs.writeFileSync(file, `#!/bin/sh\necho '${output}'\n`, { mode: 0o755 });
  vi.stubEnv('PATH', [folder, process.env.PATH].join(path.delimiter));
  onTestFinished(() => {
    vi.unstubAllEnvs();
    fs.rmSync(folder, { recursive: true });
  });
  return file;
}

test.runIf(process.platform === 'linux').for([
  ['rsync', '--version', 'hardlinks, inplace, no ACLs, xattrs', /, ACLs,/],
  ['rsync', '--version', 'hardlinks, inplace, ACLs, no xattrs', /,\s+xattrs,/],
  ['busybox', '--list', 'sh\nfind', /^awk$/m],
] as const)('%s is passed over if %s prints only %j', async ([tool, flag, output, ability]) => {
  const unable = putOnPath(tool, output);
  const chosen = await ensureTool(tool);
  expect(chosen).not.toBe(unable);
  expect((await execute(chosen, [flag])).stdout).toMatch(ability);
});

test("the machine's own program is taken if it can do what is needed", async () => {
  const able = putOnPath('rsync', 'hardlinks, inplace, ACLs, xattrs');
  expect(await ensureTool('rsync')).toBe(able);
});
