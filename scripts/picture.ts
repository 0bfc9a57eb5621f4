// Makes docs/live-view.svg: the demo's PostgreSQL is migrated under writes, on the sandbox's simulated nodes.
import { cp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openStage } from '../test/support/stage.ts';
import { World } from '../test/support/world.ts';
import { startDatabase } from './demo/tour.ts';
import { svgOf } from './picture/svg.ts';
import { openTerminal, type Terminal } from './picture/terminal.ts';

const COLUMNS = 110;
const COMMAND = 'kubectl sts-storage migrate db --to-class fast --app postgres --max-downtime 1m --settle 2s';
const PICTURE = join(import.meta.dirname, '../docs/live-view.svg');

/** The moment to capture: one standby is migrated, the other is down, and the primary is waiting. */
const isTelling = (capture: string): boolean =>
  /db-\d done/.test(capture) && /final copy|swapping|starting/.test(capture) && /2 of 3 serving/.test(capture);

/** The command line, and the output that followed the confirmation prompt. */
function withoutPlan(capture: string): string {
  const lines = capture.split('\n');
  return [`$ ${COMMAND}`, ...lines.slice(lines.findIndex((line) => line.includes('[y/N]')) + 1)].join('\n');
}

async function tellingCapture(terminal: Terminal): Promise<string> {
  for (;;) {
    const capture = await terminal.painted();
    if (isTelling(capture)) return withoutPlan(capture);
    if (/(Done|Failed|Refused):/.test(capture)) throw new Error(`The run ended with no picture:\n${capture}`);
    await sleep(100);
  }
}

const { stage, close } = await openStage();
try {
  const world = await World.open(stage, undefined, 'prod');
  const postgres = await startDatabase(world, 10);
  // With the kubeconfig at its default path, the commands that the plan suggests have no --kubeconfig.
  const env = world.env();
  await cp(env.KUBECONFIG ?? '', join(world.dir, '.kube/config'));
  const terminal = await openTerminal(COLUMNS, 50, { ...env, KUBECONFIG: undefined });
  try {
    await terminal.type(COMMAND);
    await terminal.waitFor(/\[y\/N\]/);
    await terminal.type('y');
    const midway = await tellingCapture(terminal);
    await terminal.waitFor(/Done:[^]*^\$$/m);
    const lines = (await terminal.painted()).split('\n');
    const summary = lines
      .slice(
        lines.findIndex((line) => line.includes('Done:')),
        -1,
      )
      .join('\n');
    const acknowledged = await postgres.stopWriting();
    for (const replica of postgres.replicas) await postgres.expectRows(replica, acknowledged);
    await writeFile(PICTURE, svgOf([midway, summary], COLUMNS, COMMAND));
  } finally {
    await terminal.close();
    await world.close();
  }
} finally {
  await close();
}
