import { bySelector } from '../../../src/apps/survey.ts';
import { settingsFrom } from '../../../src/journal/settings.ts';
import { replicasOf } from '../../../src/model/replicas.ts';
import { runChecks, withOverrides } from '../../../src/planning/plan/checks/all.ts';
import { planFor } from '../../../src/planning/plan/planner.ts';
import { clusterOf, DRIVER, node } from '../placement/cluster.ts';

/** A healthy StatefulSet db, with a claim of class standard for each size. `10Gi/16Gi` is asked for and given. */
export function healthy(sizes = ['10Gi', '10Gi', '10Gi']) {
  const snapshot = clusterOf({
    nodes: ['a1', 'a2', 'a3'].map((name) => node(name)),
    replicas: sizes.map((_, index) => `a${index + 1}`),
  });
  const spec = (storage) => ({
    storageClassName: 'standard',
    accessModes: ['ReadWriteOnce'],
    resources: { requests: { storage } },
  });
  snapshot.set.spec.volumeClaimTemplates[0].spec = spec(sizes[0].split('/')[0]);
  snapshot.set.metadata.uid = 'db';
  snapshot.claims.forEach((claim, index) => {
    const [asked, given = asked] = sizes[index].split('/');
    Object.assign(claim.spec, spec(asked));
    claim.status = { phase: 'Bound', capacity: { storage: given } };
  });
  for (const pod of snapshot.pods) pod.status = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
  const storageClass = (name) => ({
    metadata: { name },
    provisioner: DRIVER,
    allowVolumeExpansion: true,
    volumeBindingMode: 'WaitForFirstConsumer',
  });
  return {
    ...snapshot,
    classes: ['standard', 'fast'].map(storageClass),
    budgets: [],
    quotas: [],
    limitRanges: [],
    services: [],
  };
}

/** `wish` is a goal, which may have the fields of its only volume at the top. */
export function judge(snapshot, wish, given = {}) {
  const { size, storageClass, attributesClass, accessMode, ...rest } = wish;
  const volume = { size, storageClass, attributesClass, accessMode };
  const volumes = Object.values(volume).some(Boolean) ? [volume] : undefined;
  const goal = { command: storageClass ? 'migrate' : 'resize', strategy: 'copy', volumes, ...rest };
  const settings = settingsFrom(given);
  if (given.leaderSelector)
    snapshot.application = { members: [], leadership: bySelector(given.leaderSelector, snapshot.pods) };
  const { plan, findings } = planFor(snapshot, goal, settings);
  const all = withOverrides(
    [...findings, ...runChecks({ snapshot, replicas: replicasOf(snapshot.set, snapshot), goal, settings, plan })],
    settings.accept,
  );
  const byOrdinal = plan.replicas.toSorted((a, b) => a.ordinal - b.ordinal);
  return {
    plan,
    findings: all,
    errors: [...new Set(all.filter(({ severity }) => severity === 'error').map(({ id }) => id))],
    actions: byOrdinal.map(({ volumes: [{ action, to }] }) => (action === 'keep' ? 'keep' : `${action} ${to.size}`)),
  };
}
