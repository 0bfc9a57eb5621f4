import fs from 'node:fs';
import { expect } from 'vitest';
import { kubernetesVersion } from '../../../scripts/sandbox/tools.ts';
import { expectGivenBack, freeVolume, handMadeClass, loseNode, share } from '../../support/hand-made.ts';
import type { Renaming } from '../../support/renaming.ts';
import { adding, expectMatches, manifestFile, renaming, selecting } from '../../support/set-changes.ts';
import { AGREED, AT_OLD_CLAIM_DELETE, capacities, killed, succeeds, templateOf } from '../../support/shorthand.ts';
import { snapshotsIn } from '../../support/snapshots.ts';
import type { World } from '../../support/world.ts';
import { PROMETHEUS, startOperator } from '../fixtures/owners/operator.ts';
import { OTHER_KINDS } from './kinds.ts';
import { RENAMES } from './renames.ts';

export interface Scenario {
  /** Sets the stage, and returns the command that will be killed. */
  given(world: World): Promise<string>;
  /** What the commands after the crash are given. Default `db`. */
  workload?: string;
  /** For a rename, whose data may be under either name. */
  renaming?(world: World): Pick<Renaming, 'serving' | 'expectIntact' | 'expectAtRest'>;
  /** The same command finishes it, not `resume db`. */
  isRunAgain?: boolean;
  /** It runs with --detach, and the runner is what is killed. */
  isDetached?: boolean;
  /** Holds once the command, or what resumed it, has finished. */
  done(world: World): Promise<void>;
  /** Holds after `rollback`. Absent for commands that can't be rolled back. */
  undone?(world: World): Promise<void>;
  /** The scenario drops writes on purpose, so it looks for them itself. */
  dropsWrites?: boolean;
  /** The StatefulSet controller sometimes makes a write first, so their number varies. */
  racesController?: boolean;
  /** The sandbox's version of Kubernetes lacks something that it needs. */
  isUnsupported?: boolean;
}

async function expectClass(world, wanted, claims = ['data-db-0']) {
  for (const name of claims) {
    const [claim, volume] = [await world.claim(name), await world.volume(name)];
    expect([claim.spec.storageClassName, volume.spec.storageClassName]).toEqual([wanted, wanted]);
    expect(volume.spec.persistentVolumeReclaimPolicy).toBe('Delete');
  }
  expect((await templateOf(world)).storageClassName).toBe(wanted);
}

async function expectSize(world, wanted, name = 'db') {
  expect((await world.claim(`data-${name}-0`)).status.capacity.storage).toBe(wanted);
  expect((await templateOf(world, name)).resources.requests.storage).toBe(wanted);
}

const zoneOf = async (world, pod) =>
  (await world.node((await world.pod(pod)).spec.nodeName)).metadata.labels['topology.kubernetes.io/zone'];

async function expectNamedClaim(world, wanted) {
  const [{ spec }, volume] = [await world.claim('pgdata'), await world.volume('pgdata')];
  expect([spec.storageClassName, ...spec.accessModes, await zoneOf(world, 'db-0')]).toEqual(wanted);
  expect(volume.spec.persistentVolumeReclaimPolicy).toBe('Delete');
}

/** Replicas from 1 up start on the class `fast` already. They are peers for the watcher, and cost no turn. */
async function withPeers(world, replicas) {
  await world.nodes({ a1: { zone: 'zone-a' } });
  for (let ordinal = 1; ordinal < replicas; ordinal++) {
    const spec = {
      accessModes: ['ReadWriteOnce'],
      storageClassName: 'fast',
      resources: { requests: { storage: '64Mi' } },
    };
    await world.api.create(world.path('persistentvolumeclaims'), { metadata: { name: `data-db-${ordinal}` }, spec });
  }
  await world.statefulSet({ replicas, parallel: true });
}

const growth = {
  done: (world) => expectSize(world, '128Mi'),
  async undone(world) {
    // An expansion stays. The template must never promise more than a claim asks for.
    const asked = (await world.claims()).map(({ spec }) => parseInt(spec.resources.requests.storage));
    expect(parseInt((await templateOf(world)).resources.requests.storage)).toBeLessThanOrEqual(Math.min(...asked));
  },
};

async function expectPin(world, isPinned) {
  const { updateStrategy, template } = (await world.set()).spec;
  expect([updateStrategy.type, template.spec.affinity !== undefined]).toEqual(['RollingUpdate', isPinned]);
}

const migration = {
  done: (world) => expectClass(world, 'fast'),
  undone: (world) => expectClass(world, 'standard'),
};

const migrated = async (world, then) => {
  await withPeers(world, 1);
  await succeeds(world, `migrate db --to-class fast ${AGREED}`);
  return then;
};

async function diedMidSwap(world) {
  await withPeers(world, 1);
  await killed(world, `migrate db --to-class fast ${AGREED}`, 'after', AT_OLD_CLAIM_DELETE);
  return 'abandon db --yes';
}

const neighboursFolder = (world) => ({
  nfs: { server: 'nfs.example.test', path: `/export/${world.namespace}/theirs` },
});

function leadership(world) {
  const label = `kubectl --kubeconfig ${world.env({ as: 'admin' }).KUBECONFIG} label pod --overwrite`;
  return `--leader-selector role=leader --switchover "${label} db-0 role=follower && ${label} db-1 role=leader"`;
}

/** Commands are never taken from the journal, so what follows the crash needs these again. */
export const flagsAgain = new WeakMap<World, string>();

/** The volume that a scenario is about. */
const watchedVolumes = new WeakMap<World, string>();

const operators = new WeakMap<World, Awaited<ReturnType<typeof startOperator>>>();
const PAUSED_RESIZE = `resize db --size 128Mi --pause-owner ${AGREED}`;

/** It deletes the StatefulSet and its pods if it ever runs while its resource and the template differ. */
async function withOperator(world) {
  const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' } };
  operators.set(world, world.companions.use(await startOperator(world, PROMETHEUS, { spec })));
  return operators.get(world);
}

/** Does what the program asks of the user while the operator is paused, and sees that it then runs in peace. */
async function expectOperatorAtPeace(world) {
  const operator = operators.get(world);
  if (PROMETHEUS.isPaused(await world.api.get(operator.path))) {
    await operator.resize((await templateOf(world)).resources.requests.storage);
    await succeeds(world, `resume db ${AGREED}`);
  }
  await operator.awake();
  expect([operator.acts, (await world.api.get(operator.path)).metadata.annotations ?? {}]).toEqual([['created'], {}]);
}

const growthUnderOperator = {
  async done(world) {
    await expectOperatorAtPeace(world);
    await growth.done(world);
  },
  async undone(world) {
    await expectOperatorAtPeace(world);
    await growth.undone(world);
  },
};

const manifests = new WeakMap<World, { before: string; after: string }>();

/** `apply` takes a StatefulSet that has the edits `from` to one that has the edits `to`. */
function applying(options, from, to, flags, claims: { done: string[]; undone: string[] }): Scenario {
  const expectState = (file, names) => async (world) => {
    await expectMatches(world, manifests.get(world)[file]);
    const present = (await world.claims()).filter(({ metadata }) => !metadata.deletionTimestamp);
    // A rollback keeps the PVCs of an added template, if they were created.
    const kept = file === 'before' ? /^wal-/ : /^$/;
    expect(present.map(({ metadata }) => metadata.name).filter((name) => !kept.test(name))).toEqual(names);
    for (const name of names) expect((await world.volume(name)).spec.persistentVolumeReclaimPolicy).toBe('Delete');
  };
  return {
    async given(world) {
      await world.statefulSet({ ...options, edit: (set) => from.forEach((edit) => edit(set)) });
      manifests.set(world, {
        before: manifestFile(world, options, ...from),
        after: manifestFile(world, options, ...to),
      });
      return `apply -f ${manifests.get(world).after} ${flags} ${AGREED}`;
    },
    racesController: true,
    done: expectState('after', claims.done),
    undone: expectState('before', claims.undone),
  };
}

const OWNING = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };

export const SCENARIOS: Record<string, Scenario> = {
  resize: {
    ...growth,
    async given(world) {
      await world.statefulSet({ replicas: 2, parallel: true });
      return `resize db --size 128Mi ${AGREED}`;
    },
  },

  'resize-detached': {
    ...growth,
    async given(world) {
      await world.nodes({ a1: { zone: 'zone-a' } });
      await world.statefulSet({ replicas: 1, class: 'offline' });
      return `resize db --size 128Mi --allow-restart ${AGREED}`;
    },
  },

  migrate: {
    ...migration,
    async given(world) {
      await withPeers(world, 2);
      return `migrate db --to-class fast ${AGREED}`;
    },
  },

  'migrate-across-zones': {
    async given(world) {
      const { a1 } = await world.nodes({ a1: { zone: 'zone-a' }, b1: { zone: 'zone-b' } });
      await world.statefulSet({ on: [a1] });
      return `migrate db --to-class fast --to-zone zone-b ${AGREED}`;
    },
    async done(world) {
      await migration.done(world);
      expect(await zoneOf(world, 'db-0')).toBe('zone-b');
    },
    async undone(world) {
      await migration.undone(world);
      expect(await zoneOf(world, 'db-0')).toBe('zone-a');
    },
  },

  'migrate-named-claim': {
    async given(world) {
      const { a1 } = await world.nodes({ a1: { zone: 'zone-a' }, b1: { zone: 'zone-b' } });
      await world.statefulSet({ on: [a1], claimName: 'pgdata' });
      return `migrate db --to-class fast --access-mode ReadWriteOncePod --to-zone zone-b ${AGREED}`;
    },
    done: (world) => expectNamedClaim(world, ['fast', 'ReadWriteOncePod', 'zone-b']),
    undone: (world) => expectNamedClaim(world, ['standard', 'ReadWriteOnce', 'zone-a']),
  },

  cold: {
    ...migration,
    async given(world) {
      await withPeers(world, 1);
      return `migrate db --to-class fast --cold ${AGREED}`;
    },
  },

  snapshot: {
    async given(world) {
      const { a1 } = await world.nodes({ a1: { zone: 'zone-a' }, b1: { zone: 'zone-b' } });
      await world.statefulSet({ on: [a1] });
      return `migrate db --to-class fast --to-zone zone-b --strategy snapshot ${AGREED}`;
    },
    async done(world) {
      await migration.done(world);
      expect(await zoneOf(world, 'db-0')).toBe('zone-b');
    },
    undone: migration.undone,
  },

  'snapshot-larger': {
    async given(world) {
      await world.nodes({ a1: { zone: 'zone-a' } });
      await world.statefulSet({ replicas: 1, class: 'fixed' });
      return `resize db --size 128Mi --strategy snapshot ${AGREED}`;
    },
    done: (world) => expectSize(world, '128Mi'),
  },

  'snapshot-first': {
    async given(world) {
      await world.statefulSet({ replicas: 1 });
      return `resize db --size 128Mi --claims-only --snapshot-first ${AGREED}`;
    },
    async done(world) {
      expect(await snapshotsIn(world)).toMatchObject([{ status: { readyToUse: true, restoreSize: '64Mi' } }]);
      expect(await capacities(world)).toEqual(['128Mi']);
    },
    undone: growth.undone,
  },

  'cleanup-snapshots': {
    isRunAgain: true,
    async given(world) {
      await world.statefulSet({ replicas: 1 });
      await succeeds(world, `resize db --size 128Mi --snapshot-first ${AGREED}`);
      return 'cleanup db --yes --confirm db';
    },
    done: async (world) => expect(await snapshotsIn(world)).toEqual([]),
  },

  rebuild: {
    ...migration,
    dropsWrites: true,
    async given(world) {
      await withPeers(world, 3);
      return `migrate db --to-class fast --strategy rebuild --accept ready-means-synced --confirm db ${AGREED}`;
    },
  },

  relocate: {
    async given(world) {
      const nodes = { a1: 'old', a2: 'old', a3: 'new' };
      const { a1, a2, a3 } = await world.nodes(
        Object.fromEntries(Object.entries(nodes).map(([name, pool]) => [name, { zone: 'zone-a', pool }])),
      );
      await world.statefulSet({ on: [a1, a2], parallel: true });
      // a1 is cordoned and a2 gets a steering pod. A cordon that a kill leaves on an empty node is kept.
      world.cordoned.add(a1);
      return `relocate db --replica 0 --from-node ${a1} --to-node ${a3} ${AGREED}`;
    },
    done: async (world) => expect((await world.pod('db-0')).spec.nodeName).toMatch(/a3$/),
    // A pod that was evicted and then put back has the scheduler's choice of nodes.
    undone: async (world) => expect((await world.pod('db-1')).spec.nodeName).toMatch(/a2$/),
  },

  pin: {
    async given(world) {
      const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
      await world.statefulSet({ on: [a1] });
      return `relocate db --to-node ${a2} --pin ${AGREED}`;
    },
    async done(world) {
      expect((await world.pod('db-0')).spec.nodeName).toMatch(/a2$/);
      await expectPin(world, true);
    },
    undone: (world) => expectPin(world, false),
  },

  rollback: {
    given: (world) => migrated(world, `rollback db ${AGREED}`),
    done: migration.undone,
  },

  'discard-writes': {
    dropsWrites: true,
    given: (world) => migrated(world, `rollback db --discard-writes --confirm db ${AGREED}`),
    async done(world) {
      await migration.undone(world);
      expect(await world.volumes()).toHaveLength(2);
    },
  },

  abandon: { given: diedMidSwap, isRunAgain: true, done: migration.undone },

  'abandon-spoilt': {
    async given(world) {
      const command = await diedMidSwap(world);
      await world.api.patch(world.path('configmaps', 'sts-storage-db'), { data: { 'journal.json': '{"spoilt' } });
      return command;
    },
    isRunAgain: true,
    done: migration.undone,
  },

  'foreign-volume': {
    async given(world) {
      const theirs = await world.storageClass(
        { pathPattern: '{namespace}/theirs' },
        { volumeBindingMode: 'Immediate' },
      );
      fs.mkdirSync(`${await world.files(neighboursFolder(world))}/photos`, { recursive: true });
      await withPeers(world, 1);
      await killed(world, `migrate db --to-class ${theirs} ${AGREED}`, 'after', /^POST \S+\/pods\b/);
      return `rollback db ${AGREED}`;
    },
    isRunAgain: true,
    async done(world) {
      const policies = (await world.volumes()).map(({ spec }) => spec.persistentVolumeReclaimPolicy);
      const files = fs.readdirSync(await world.files(neighboursFolder(world)));
      expect([policies.sort(), files]).toEqual([['Delete', 'Retain'], ['photos']]);
    },
  },

  'give-back': {
    async given(world) {
      await withPeers(world, 1);
      watchedVolumes.set(world, await freeVolume(world, share(world, 'spare')));
      await succeeds(world, `migrate db --to-class ${await handMadeClass(world)} --prepare ${AGREED}`);
      return `rollback db ${AGREED}`;
    },
    isRunAgain: true,
    done: (world) => expectGivenBack(world, watchedVolumes.get(world)),
  },

  'rebuild-lost': {
    dropsWrites: true,
    async given(world) {
      watchedVolumes.set(world, (await loseNode(world)).lost);
      return `migrate db --replica 1 --strategy rebuild --confirm db ${AGREED}`;
    },
    async done(world) {
      const lost = (await world.volumes()).find(({ metadata }) => metadata.name === watchedVolumes.get(world));
      expect([lost.spec.persistentVolumeReclaimPolicy, lost.status.phase]).toEqual(['Retain', 'Released']);
    },
  },

  leftovers: {
    async given(world) {
      await world.statefulSet({ replicas: 2, parallel: true });
      await world.scale(1);
      return 'cleanup db --leftovers --yes --confirm db';
    },
    isRunAgain: true,
    async done(world) {
      expect([(await world.claims()).length, (await world.volumes()).length]).toEqual([1, 1]);
    },
  },

  cleanup: {
    given: (world) => migrated(world, 'cleanup db --yes --confirm db'),
    isRunAgain: true,
    async done(world) {
      await migration.done(world);
      expect(await world.volumes()).toHaveLength(1);
    },
  },

  prepare: {
    ...migration,
    async given(world) {
      await withPeers(world, 1);
      return `migrate db --to-class fast --prepare ${AGREED}`;
    },
  },

  cutover: {
    ...migration,
    async given(world) {
      await withPeers(world, 1);
      await succeeds(world, `migrate db --to-class fast --prepare ${AGREED}`);
      return `resume db ${AGREED}`;
    },
  },

  switchover: {
    async given(world) {
      const { a1, a2, a3 } = await world.nodes({
        a1: { zone: 'zone-a' },
        a2: { zone: 'zone-a' },
        a3: { zone: 'zone-a' },
      });
      await world.statefulSet({ on: [a1, a2], parallel: true });
      await world.api.patch(world.path('pods', 'db-0'), { metadata: { labels: { role: 'leader' } } });
      flagsAgain.set(world, leadership(world));
      return `relocate db --replica 0 --to-node ${a3} ${flagsAgain.get(world)} ${AGREED}`;
    },
    async done(world) {
      expect((await world.pod('db-0')).spec.nodeName).toMatch(/a3$/);
      expect((await world.pod('db-1')).metadata.labels.role).toBe('leader');
    },
    undone: async (world) => expect((await world.pod('db-1')).spec.nodeName).toMatch(/a2$/),
  },

  'attributes-class': {
    isUnsupported: kubernetesVersion().startsWith('1.29'),
    async given(world) {
      await world.statefulSet({ replicas: 2, parallel: true, claim: { volumeAttributesClassName: 'silver' } });
      return `migrate db --to-attributes-class gold ${AGREED}`;
    },
    done: (world) => expectAttributes(world, 'gold'),
    undone: (world) => expectAttributes(world, 'silver'),
  },

  fleet: {
    async given(world) {
      await Promise.all(
        ['db', 'logs'].map((name) => world.statefulSet({ name, replicas: 1, labels: { tier: 'data' } })),
      );
      return `resize -l tier=data --size 128Mi ${AGREED}`;
    },
    isRunAgain: true,
    async done(world) {
      for (const name of ['db', 'logs']) await expectSize(world, '128Mi', name);
    },
  },

  shrink: {
    async given(world) {
      await withPeers(world, 1);
      return `resize db --size 32Mi --allow-shrink ${AGREED}`;
    },
    done: (world) => expectSize(world, '32Mi'),
    undone: (world) => expectSize(world, '64Mi'),
  },

  evacuate: {
    async given(world) {
      const { a1, a2 } = await world.nodes({ a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } });
      for (const name of ['db', 'logs']) await world.statefulSet({ name, on: [a1] });
      world.cordoned.add(a1);
      return `evacuate --from-node ${a1} --to-node ${a2} ${AGREED}`;
    },
    isRunAgain: true,
    async done(world) {
      for (const pod of ['db-0', 'logs-0']) expect((await world.pod(pod)).spec.nodeName).toMatch(/a2$/);
      const nodes = await Promise.all(world.ownNodes.map((name) => world.node(name)));
      const cordoned = nodes.filter(({ spec }) => spec.unschedulable).map(({ metadata }) => metadata.name);
      expect(cordoned).toEqual([expect.stringMatching(/a1$/)]);
    },
  },

  'apply-rename': applying({ replicas: 2, spec: OWNING }, [], [renaming('data', 'store')], '--rename data=store', {
    done: ['store-db-0', 'store-db-1'],
    undone: ['data-db-0', 'data-db-1'],
  }),
  'apply-add-remove': applying(
    { replicas: 1, spec: OWNING },
    [adding('logs')],
    [adding('wal')],
    '--accept starts-empty',
    {
      done: ['data-db-0', 'logs-db-0', 'wal-db-0'],
      undone: ['data-db-0', 'logs-db-0'],
    },
  ),
  'apply-selector': applying({ replicas: 1 }, [], [selecting({ app: 'store' })], '', {
    done: ['data-db-0'],
    undone: ['data-db-0'],
  }),
  'pause-operator': {
    ...growthUnderOperator,
    async given(world) {
      await withOperator(world);
      return PAUSED_RESIZE;
    },
  },

  'unpause-operator': {
    ...growthUnderOperator,
    async given(world) {
      const operator = await withOperator(world);
      await succeeds(world, PAUSED_RESIZE);
      await operator.resize('128Mi');
      return `resume db ${AGREED}`;
    },
  },
};

async function expectAttributes(world, wanted) {
  for (const { spec } of await world.claims()) expect(spec.volumeAttributesClassName).toBe(wanted);
  expect((await templateOf(world)).volumeAttributesClassName).toBe(wanted);
}

Object.assign(SCENARIOS, OTHER_KINDS, RENAMES);

for (const name of ['migrate', 'evacuate']) SCENARIOS[`${name}-detached`] = { ...SCENARIOS[name], isDetached: true };
