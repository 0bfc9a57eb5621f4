// Resizes, migrates and relocates PostgreSQL under constant writes, in a sandbox of its own.
import path from 'node:path';
import { openStage } from '../test/support/stage.ts';
import { World } from '../test/support/world.ts';
import { buildBinary } from './build/binary.ts';
import { ROOT } from './build/bundle.ts';
import { binaryName, hostPlatform } from './build/platforms.ts';
import { Interrupted, Presenter } from './demo/presenter.ts';
import { tour } from './demo/tour.ts';

// The demo never runs anywhere but in its sandbox, whatever is set for the tests.
for (const name of ['STS_TEST_KUBECONFIG', 'STS_TEST_IMAGE', 'STS_STORAGE_MOVER_IMAGE']) delete process.env[name];

const presenter = new Presenter();
let close: (() => Promise<void>) | undefined;
try {
  const binary = path.join(ROOT, 'dist', binaryName(hostPlatform()));
  presenter.say(`Building ${path.relative(process.cwd(), binary)}`);
  await buildBinary(binary);
  presenter.say('Starting a Kubernetes control plane with four simulated nodes');
  const opened = await openStage(undefined, { program: [binary] });
  close = opened.close;
  await presenter.untilInterrupted(tour(await World.open(opened.stage, undefined, 'demo'), presenter));
} catch (error) {
  const interrupted = presenter.isInterrupted || error instanceof Interrupted;
  if (!interrupted) console.error(`\nThe demo failed: ${error instanceof Error ? error.message : error}`);
  process.exitCode = interrupted ? 130 : 1;
} finally {
  await close?.();
  if (close) console.log('\nThe sandbox is removed.');
  process.exit();
}
