// Edits of a StatefulSet's immutable fields, for `apply -f`.
import fs from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { claimFor, ledgerStatefulSet } from './ledger-app.ts';

const mountsOf = (set) => set.spec.template.spec.containers[0].volumeMounts;

/** Adds a volume that the ledger doesn't write to. It is mounted first, so that the order of mounts matters. */
export const adding = (name, options?) => (set) => {
  set.spec.volumeClaimTemplates.push(claimFor(name, options));
  mountsOf(set).unshift({ name, mountPath: `/${name}` });
};

export const renaming = (from, to) => (set) => {
  set.spec.volumeClaimTemplates.find(({ metadata }) => metadata.name === from).metadata.name = to;
  mountsOf(set).find(({ name }) => name === from).name = to;
};

export const selecting = (labels) => (set) => {
  set.spec.selector = { matchLabels: labels };
  set.spec.template.metadata.labels = labels;
};

/** Writes the manifest of a ledger StatefulSet with these edits, and returns its path. */
export function manifestFile(world, options, ...edits) {
  const set = ledgerStatefulSet({ ...options, edit: (each) => edits.forEach((edit) => edit(each)) });
  world.confine(set.spec.template.spec);
  const file = path.join(world.dir, `manifest-${fs.readdirSync(world.dir).length}.json`);
  fs.writeFileSync(file, JSON.stringify(set));
  return file;
}

/** The manifest can be deployed, would restart no pod, and nothing temporary is left in the StatefulSet. */
export async function expectMatches(world, file) {
  const set = await world.set();
  const { code, stdout, output } = await world.exec(`kubectl replace -f ${file} --dry-run=server -o json`);
  expect(code, output).toBe(0);
  const { template, updateStrategy } = JSON.parse(stdout).spec;
  expect([set.spec.template, set.spec.updateStrategy]).toEqual([template, updateStrategy]);
  expect(set.metadata.annotations ?? {}).not.toHaveProperty(['sts-storage/former-strategy']);
  for (const name of world.replicas()) {
    const { metadata, spec } = await world.pod(name);
    expect([metadata.labels['controller-revision-hash'], metadata.ownerReferences?.[0].uid, spec.subdomain]).toEqual([
      set.status.updateRevision,
      set.metadata.uid,
      set.spec.serviceName,
    ]);
  }
}
