import fs from 'node:fs';
import path from 'node:path';
import { Postgres } from '../../test/support/postgres/postgres.ts';
import type { World } from '../../test/support/world.ts';
import type { Presenter } from './presenter.ts';

const SAME_ZONE: Record<string, string> = { a1: 'a2', a2: 'a1', b1: 'b2', b2: 'b1' };

/** Runs one replica on each node. Each unit of `scale` adds about 15 MiB of tables. */
export function startDatabase(world: World, scale: number): Promise<Postgres> {
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'db' } } };
  const pod = { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } } };
  return Postgres.start(world, { scale, pod });
}

export async function tour(world: World, presenter: Presenter): Promise<void> {
  // With the kubeconfig at its default path, the commands that the plugin suggests have no --kubeconfig.
  const { KUBECONFIG = '', ...env } = world.env();
  fs.cpSync(KUBECONFIG, path.join(world.dir, '.kube/config'));
  const plugin = (command: string): Promise<void> => presenter.run(`kubectl sts-storage ${command}`, env);

  presenter.say('Starting PostgreSQL: a primary, two standbys, and a client that keeps writing');
  const postgres = await startDatabase(world, 3);
  await plugin('status db');

  presenter.say('1 of 3: grow every volume, with no restart');
  await plugin('resize db --size 2Gi --yes');

  presenter.say('2 of 3: move the data to another class, one replica down at a time');
  await plugin('migrate db --to-class fast --settle 2s --yes');

  presenter.say('3 of 3: move a replica to the free node in its zone');
  const nodes = (await world.pods()).map(({ spec }) => spec.nodeName ?? '');
  const replica = nodes.findIndex((node) => !nodes.includes(SAME_ZONE[node] ?? ''));
  await plugin(`relocate db --replica ${replica} --to-node ${SAME_ZONE[nodes[replica] ?? '']} --settle 2s --yes`);
  await plugin('status db');

  await showEvidence(world, postgres, presenter);
}

async function showEvidence(world: World, postgres: Postgres, presenter: Presenter): Promise<void> {
  const count = (number: number): string => number.toLocaleString('en-US');

  presenter.say("Checking the cluster's history");
  await world.verify();
  console.log('  Two replicas were never down at once.');
  // Cordons are looked for only on a world's own nodes, but its later pods would wait for a label that these lack.
  world.ownNodes.push(...Object.keys(SAME_ZONE));
  await world.expectNothingLeft();
  world.ownNodes.length = 0;
  console.log('  No cordon, finalizer or temporary object is left.');

  presenter.say('Stopping the client, and looking for each row that it was told is committed');
  await world.ready();
  const acknowledged = await postgres.stopWriting();
  for (const replica of postgres.replicas) {
    await postgres.expectRows(replica, acknowledged);
    console.log(`  ${replica}: all ${count(acknowledged.length)} acknowledged rows are there, unchanged`);
  }
  const pauses = acknowledged.map(({ at }, index) => at - (acknowledged[index - 1]?.at ?? at));
  console.log(`  The longest wait between two writes was ${Math.max(...pauses).toFixed(1)} s.`);

  presenter.say('Shutting PostgreSQL down, and running pg_checksums on each volume');
  await postgres.shutDown();
  for (const replica of postgres.replicas) {
    console.log(`  ${replica}: the checksums of all ${count(await postgres.expectPagesIntact(replica))} pages hold`);
  }
}
