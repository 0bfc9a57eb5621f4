// Shows a made-up run through the real output, and then does what its arguments say. It runs as a bundle.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openOutput } from '../../../src/output/terminal/open.ts';
import { HOSTILE, migrated, MIDWAY, planned, runOf } from '../format/runs.ts';

async function main([then, endMark]: string[]) {
  const output = openOutput('text');
  const stop = new AbortController();
  const proposal = runOf([planned({ replicas: Number(process.env.REPLICAS ?? 3) })]);
  process.on('SIGINT', () => (stop.signal.aborted ? process.exit(130) : stop.abort()));
  process.on('SIGHUP', () => stop.abort());

  output.plan(proposal, []);
  if (then === 'consent') return console.log(`answer=${await output.askText('Go on?', stop.signal)}.`);
  const follower = await output.follow(proposal);
  const emit = (body) => follower.emit({ set: 'prod/postgres', at: Date.now(), ...body });
  for (const [, body] of MIDWAY) emit(body);
  const wait = { reason: 'its mover', clusterSaid: HOSTILE };
  emit({ type: 'waiting', replica: 'postgres-1', wait, since: Date.now() });
  // postgres-1 is down until this signal.
  process.on('SIGUSR2', () => {
    emit({ type: 'step', replica: 'postgres-1', step: 'starting' });
    emit({ type: 'up', replica: 'postgres-1', downtimeSeconds: 2 });
  });

  if (then === 'log') console.error(`Warning: from the API server, to process ${process.pid}.`);
  if (then !== 'end') await sleep(600_000, undefined, stop).catch(() => {});
  if (then === 'ask') {
    const agreed = await output.confirm('Restart postgres-1?', new AbortController().signal);
    emit({ type: 'note', message: `agreed: ${agreed}` });
  }
  if (then === 'hang') {
    emit({ type: 'interrupting' });
    await sleep(600_000);
  }
  for (const message of ['one', 'two']) {
    emit({ type: 'note', message });
    await sleep(100);
  }
  await follower.stop();
  output.finish(runOf([migrated()]));
  if (endMark) writeFileSync(endMark, '');
}

void main(process.argv.slice(2));
