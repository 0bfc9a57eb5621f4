// The release that had the shell mover is built from this repository's history.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { hasRealUsers } from '../../scripts/bench/copy-rig.ts';
import { ROOT } from '../../scripts/build/bundle.ts';
import { execute } from '../../scripts/sandbox/tools.ts';
import { DEFAULT_MOVER_IMAGE } from '../../src/model/mover-image.ts';
import { expectDone, expectMigrated, GO, moversSeen } from '../support/copying.ts';
import { expect, test } from '../support/fixture.ts';

const RELEASE = '16b33e3';
const hasHistory = spawnSync('git', ['cat-file', '-e', `${RELEASE}^{commit}`], { cwd: ROOT }).status === 0;

async function buildRelease(dir: string) {
  const folder = path.join(dir, 'release');
  fs.mkdirSync(folder);
  await execute(
    'sh',
    ['-ec', 'git archive "$0" src scripts/build package.json tsconfig.json | tar -x -C "$1"', RELEASE, folder],
    { cwd: ROOT },
  );
  fs.symlinkSync(path.join(ROOT, 'node_modules'), path.join(folder, 'node_modules'));
  const build = "await (await import('./scripts/build/bundle.ts')).bundle('release.cjs')";
  await execute(process.execPath, ['--input-type=module', '--eval', build], { cwd: folder });
  return path.join(folder, 'release.cjs');
}

// Its sshd needs a real root.
test.skipIf(!hasHistory || !hasRealUsers)(
  `a migration that ${RELEASE} prepared finishes, with its movers still running`,
  async ({ world }) => {
    world.needsSandbox();
    const { a1, b1 } = await world.nodes();
    await world.statefulSet({ on: [a1] });
    const release = await buildRelease(world.dir);
    const prepare = `migrate db --to-class fast --to-node ${b1} --helper-image lab.test/old-node:1 --prepare ${GO}`;
    await execute(process.execPath, [release, ...prepare.split(' ')], { env: world.env({ as: 'admin' }) });
    const running = (await world.api.list(world.path('pods'))).filter(({ spec, status }) => {
      return status.phase === 'Running' && spec.containers[0].image.includes('pv-migrate-sshd');
    });
    expect(running).toHaveLength(2);

    expectDone(await world.run(`resume db ${GO}`));

    expect(moversSeen(world, 'source').at(-1).spec.containers[0].image).toBe(DEFAULT_MOVER_IMAGE);
    expect((await world.pod('db-0')).spec.nodeName).toBe(b1);
    await expectMigrated(world, 'fast');
  },
);
