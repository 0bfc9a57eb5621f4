// The watcher's rules follow a replica by its name. These checks follow its data from one name to the other.
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { pathOf } from '../../scripts/sandbox/api.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { Pod, Volume } from '../../src/model/objects.ts';
import { LEDGER_CONTAINER } from './ledger-app.ts';
import { auditLedgers, type LedgerRun } from './ledger-audit.ts';
import { deploymentOf, isServing } from './rules.ts';
import { World } from './world.ts';

interface Name {
  world: World;
  /** `db` or `deployment/web`. */
  name: string;
}

const workloadOf = ({ name, labels }: Pick<Pod['metadata'], 'name' | 'labels'>): string =>
  deploymentOf({ name, labels }) ?? name.replace(/-\d+$/, '');

/** A second namespace, which ends with the first. */
export async function neighbourOf(world: World): Promise<World> {
  const other = await World.open(world.stage);
  world.companions.defer(() => other.close());
  return other;
}

/** The data of `world.unusedClaim()` is in one PVC, `files` or `archive`, and no operation has left anything. */
export async function expectClaimNamed(world: World, wanted?: 'files' | 'archive'): Promise<void> {
  const name = await until(`only the PVC ${wanted ?? 'files or archive'} to be left`, async () => {
    const [claim, other] = (await world.claims()).filter(({ metadata }) => /^(files|archive)$/.test(metadata.name));
    const found = !other && claim?.status?.phase === 'Bound' && claim.metadata.name;
    return found === (wanted ?? found) && found;
  });
  assert.equal(fs.readFileSync(path.join(await world.files(name), 'kept'), 'utf8'), 'files\n');
  assert.equal((await world.volume(name)).spec.persistentVolumeReclaimPolicy, 'Delete');
  await world.expectNothingLeft();
}

/** The two names of a rename. Create it once the old one is serving, and the new one too if that is to exist. */
export class Renaming {
  readonly from: Name;
  readonly to: Name;
  readonly #worlds: World[];
  readonly #replicas: number;
  /** The pods that ran under the new name before the rename, on volumes of their own. */
  readonly #earlier: Set<string>;
  readonly #volumes: string[];

  constructor(from: Name, to: Name) {
    [this.from, this.to] = [from, to];
    this.#worlds = [...new Set([from.world, to.world])];
    for (const { watcher } of this.#worlds) watcher.waive('one-down', 'writes-kept', 'volumes-kept');
    this.#earlier = new Set(this.#startsOf(to).map(({ uid }) => uid));
    this.#volumes = [...new Set(this.#startsOf(from).flatMap(({ mounts }) => mounts.map(({ volume }) => volume)))];
    this.#replicas = this.#podsOf(from).length;
  }

  #podsOf({ world, name }: Name): Pod[] {
    return world.watcher.pods.all().filter(({ metadata }) => workloadOf(metadata) === name);
  }

  #startsOf({ world, name }: Name): ReturnType<World['watcher']['starts']> {
    return world.watcher
      .starts()
      .filter(
        ({ pod, labels, container }) => container === LEDGER_CONTAINER && workloadOf({ name: pod, labels }) === name,
      );
  }

  /** The name whose pods are all Ready, while the other has no pod that runs. */
  async serving(): Promise<'from' | 'to' | undefined> {
    await Promise.all(this.#worlds.map(({ watcher }) => watcher.catchUp()));
    const [from, to] = [
      this.#podsOf(this.from),
      this.#podsOf(this.to).filter(({ metadata }) => !this.#earlier.has(metadata.uid ?? '')),
    ];
    const serves = (pods: Pod[], others: Pod[]): boolean =>
      pods.filter(isServing).length === this.#replicas && others.every(({ spec }) => !spec.nodeName);
    return serves(from, to) ? 'from' : serves(to, from) ? 'to' : undefined;
  }

  /**
   * One name serves, or `wanted` does. Every pod under either name has started on all that its predecessors had
   * acknowledged, the disks have it, and no disk could have been deleted at any time.
   */
  async expectIntact(wanted?: 'from' | 'to'): Promise<void> {
    const side = await until(`the ${wanted ?? 'old or new'} name to serve`, async () => {
      const found = await this.serving();
      return found === (wanted ?? found) && found;
    });
    await this[side].world.writing();

    const starts = [this.from, this.to]
      .flatMap((each) => this.#startsOf(each))
      .filter(({ uid }) => !this.#earlier.has(uid))
      .sort((a, b) => a.at - b.at);
    const mounts = starts.flatMap((start) => start.mounts.filter(({ claim }) => claim));
    assert.deepEqual(
      new Set(mounts.map(({ volume }) => volume)),
      new Set(this.#volumes),
      'a pod has started on another PV',
    );
    // A replica is known by its first PV here.
    const runs = starts.map(({ mounts: own, logFile }): LedgerRun => ({
      pod: own[0]?.volume ?? '',
      log: fs.readFileSync(logFile, 'utf8'),
    }));
    const { ledgers, losses } = auditLedgers(runs);
    assert.deepEqual(losses, []);
    assert.equal(ledgers.length, this.#volumes.length);
    for (const { pod: volume, entries } of ledgers) {
      const stored = fs.readFileSync(
        path.join(mounts.find((each) => each.volume === volume)?.place ?? '', 'ledger'),
        'utf8',
      );
      assert.ok(entries.length > 0 && stored.startsWith(entries.join('')), `${volume} lacks acknowledged writes`);
    }

    const changes = this.#worlds.flatMap(({ watcher }) => watcher.changes);
    const claims = changes.flatMap(
      ({ resource, object }) => (resource === 'persistentvolumeclaims' && object?.metadata.uid) || [],
    );
    for (const change of changes) {
      if (change.resource !== 'persistentvolumes' || !this.#volumes.includes(change.name)) continue;
      const { spec, status } = change.object ?? assert.fail(`${change.name} was deleted`);
      const isBound = claims.includes(spec.claimRef?.uid ?? '') && status?.phase !== 'Released';
      assert.ok(
        isBound || spec.persistentVolumeReclaimPolicy === 'Retain',
        `${change.name} was neither bound nor Retain`,
      );
    }
  }

  /** The same, and no operation has left anything: each PV is bound under that name, with its reclaim policy `Delete`. */
  async expectAtRest(wanted?: 'from' | 'to'): Promise<void> {
    await this.expectIntact(wanted);
    for (const world of this.#worlds) await world.expectNothingLeft();
    for (const name of this.#volumes) {
      const { spec, status } = await this.from.world.api.get<Volume>(pathOf('persistentvolumes', undefined, name));
      assert.deepEqual([status?.phase, spec.persistentVolumeReclaimPolicy], ['Bound', 'Delete']);
    }
  }
}
