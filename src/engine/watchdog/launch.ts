// How a run manages its watchdog: it creates one, keeps its permissions up to date, and removes it.

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_SECONDS } from '../../journal/lease.ts';
import { isUnsettled } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { WATCHDOG_SELECTOR, watchdogLeaseMetadata } from '../../journal/watchdog.ts';
import { asProblem } from '../../kube/as-problem.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { CLUSTER_ROLES, LEASES, NODES, PODS, VOLUMES, type Kind } from '../../kube/kinds.ts';
import { lastWarningOn, unlessForbidden } from '../../kube/read.ts';
import { pluginCommand } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import { isMarkedFor, RUN_LABEL } from '../../model/marks.ts';
import type { KubeObject, Pod, Role } from '../../model/objects.ts';
import { podProblemOf } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { namespacesOf } from '../../model/rename.ts';
import { addressOf, type Session } from '../../planning/session.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import { DONE, waitFor, type WaitResult, type Run } from '../context/run.ts';
import type { Locked, SessionWatchdog } from '../context/under-lock.ts';
import { createOnce, ownedBy, removeRunner } from '../detached/ownership.ts';
import type { RunnerOptions } from '../detached/plan-runner.ts';
import {
  IMAGE_OR_NAMESPACE_FIX,
  missingPermissionsWarning,
  newWatchdogId,
  noWatchdog,
  watchdogManifests,
} from './plan.ts';

/** Long enough to pull the watchdog's image. */
const LONGEST_START_SECONDS = 120;
const LONGEST_UNSCHEDULED_SECONDS = 10;
/** The watchdog also removes itself, so the end of a run doesn't need to wait long for an unreachable API server. */
const LONGEST_REMOVAL_MS = 10_000;

export interface WatchdogOptions {
  home: RunnerOptions;
  /** The nodes that are being evacuated. */
  avoid: string[];
  /** The plan has already warned that there will be no watchdog. */
  hasWarned: boolean;
}

const volumesNamedIn = (operation: Operation | undefined): string[] =>
  operation?.plan.rename?.moves.map(({ volume }) => volume) ??
  Object.values(operation?.replicas ?? {}).flatMap(({ swaps, renamedVolumes = [] }) => [
    ...Object.values(swaps).flatMap(({ oldVolume, newVolume }) => [oldVolume, newVolume ?? []].flat()),
    ...renamedVolumes,
  ]);

/** Whether this pod won't start, however long we wait. */
function isStuck({ status }: Pod, seconds: number): boolean {
  const [{ state } = {}] = status?.containerStatuses ?? [];
  const isUnscheduled = status?.conditions?.some((each) => each.type === 'PodScheduled' && each.status === 'False');
  if (isUnscheduled) return seconds > LONGEST_UNSCHEDULED_SECONDS;
  return state?.terminated !== undefined || /Err|BackOff|Invalid/.test(state?.waiting?.reason ?? '');
}

/** The watchdog of one order. Nothing is created until a replica may be stopped. */
export class WatchdogLauncher implements SessionWatchdog {
  readonly sealKey = randomBytes(32).toString('hex');
  readonly #session: Session;
  readonly #order: WorkOrder;
  readonly #options: WatchdogOptions;
  #locked?: Locked;
  #id = newWatchdogId();
  #creation?: Promise<void>;
  #role?: Role;
  #job?: KubeObject;
  /** The warning that says why there is no watchdog. */
  #absence?: Finding;
  #hasWarned: boolean;
  #isOver = false;
  /**
   * The watchdog's latest renewal that we have seen. `at` is the earliest that it can have happened: our previous read.
   */
  #renewal?: { renewTime: string; at: number };
  #lookedAt = performance.now();
  /** The PVs and nodes that the watchdog may patch. `#granted` counts those that are already in its ClusterRole. */
  readonly #names = new Map<Kind, Set<string>>([
    [VOLUMES, new Set()],
    [NODES, new Set()],
  ]);
  #granted = 0;
  #granting: Promise<void> = Promise.resolve();
  /** The ids of watchdogs left behind by dead runs. They may never have started, and so can't remove themselves. */
  #predecessors: Promise<string[]> = Promise.resolve([]);

  constructor(session: Session, order: WorkOrder, options: WatchdogOptions) {
    this.#session = session;
    this.#order = order;
    this.#options = options;
    this.#hasWarned = options.hasWarned;
  }

  attach(locked: Locked): Locked {
    const { cluster, journal, lock } = (this.#locked = locked);
    if (lock.tookOver) this.#predecessors = this.#findOthers().catch(() => []);
    const patch: Cluster['patch'] = async (kind, ref, body, options) => {
      if (!options?.dryRun) await this.#allow(kind, [ref.name]);
      return cluster.patch(kind, ref, body, options);
    };
    const save = (): Promise<void> => this.#allow(VOLUMES, volumesNamedIn(journal.operation)).then(locked.save);
    return { ...locked, cluster: { ...cluster, patch }, save };
  }

  start(): Promise<void> {
    return (this.#creation ??= this.#create().catch((error: unknown) => {
      const { message, details } = asProblem(error);
      return this.#continueWithout(`The watchdog could not be created: ${details.clusterSaid ?? message}`);
    }));
  }

  async awaitWatching(run: Run): Promise<boolean> {
    void this.start();
    const began = performance.now();
    const seenWatching = this.#renewal && this.#id;
    let looks = 0;
    const probe = async (): Promise<WaitResult<undefined>> => {
      const seconds = (performance.now() - began) / 1000;
      const wait = this.#absence ? undefined : await this.#whatToWaitFor(seconds);
      if (!wait) return DONE;
      if (seconds > Math.min(LONGEST_START_SECONDS, run.settings.timeoutSeconds)) {
        await this.#continueWithout(`The watchdog has not started in time${wait.trouble ? `: ${wait.trouble}` : '.'}`);
      }
      return { ...waitFor('the watchdog to start', wait.trouble), progress: ++looks };
    };
    await run.until(undefined, probe, { everyMs: 250 });
    if (this.#absence && !this.#hasWarned) {
      this.#hasWarned = true;
      run.emit({ type: 'finding', finding: this.#absence });
    }
    return looks > 0 && seenWatching !== this.#id;
  }

  /** Adds to a failure what the watchdog has done, or will do. */
  explain(problem: Problem): Problem {
    const { kind, message, details } = problem;
    if (!this.#job || this.#absence || !this.#isStillNeeded()) return problem;
    if (details.id !== 'lock-lost') {
      const data = [details.data, 'The watchdog takes over within 30s, and tries to end the outage.'];
      return new Problem(kind, message, { ...details, data: data.filter(Boolean).join(' ') });
    }
    const { namespace, name } = this.#order.basis;
    const status = pluginCommand(addressOf(this.#session, namespace), 'status', name);
    const fix = `If this machine was asleep or offline, the other process is the watchdog, which brings a stopped replica back. To see the current state:\n${status}`;
    return new Problem(kind, message, { ...details, fix });
  }

  /** Removes the watchdog, unless the run leaves a replica held. */
  async close(): Promise<void> {
    if (this.#isStillNeeded()) return;
    this.#isOver = true;
    const remove = async (): Promise<void> => {
      await this.#creation;
      const ids = [...(this.#role ? [this.#id] : []), ...(await this.#predecessors)];
      await Promise.all(ids.map((id) => removeRunner(this.#session.cluster, id)));
    };
    await Promise.race([remove().catch(() => {}), sleep(LONGEST_REMOVAL_MS, undefined, { ref: false })]);
  }

  #isStillNeeded(): boolean {
    const operation = this.#locked?.journal.operation;
    return this.#locked?.lock.lost.aborted === true || (operation !== undefined && isUnsettled(operation));
  }

  async #findOthers(): Promise<string[]> {
    const { namespace, name } = this.#order.basis;
    const roles = await unlessForbidden(
      this.#session.cluster.list(CLUSTER_ROLES, { labelSelector: WATCHDOG_SELECTOR }),
    );
    return (roles ?? [])
      .filter((role) => isMarkedFor(role, namespace, name))
      .flatMap(({ metadata }) => metadata.labels?.[RUN_LABEL] ?? []);
  }

  async #create(): Promise<void> {
    const { cluster, given } = this.#session;
    const [locked, order, id] = [this.#locked, this.#order, this.#id];
    const { home, avoid } = this.#options;
    this.#absence = await missingPermissionsWarning(
      cluster,
      home,
      namespacesOf(locked?.journal.operation?.plan ?? order.basis),
    );
    if (this.#absence || !locked) return;

    const { operation } = locked.journal;
    const [root, ...rest] = await watchdogManifests(cluster, {
      id,
      order,
      given,
      home,
      holder: locked.lock.identity,
      sealKey: this.sealKey,
      avoid: [...avoid, ...(operation?.goal.where?.fromNodes ?? [])],
      plan: operation?.plan,
    });
    if (this.#isOver) return;
    const role = (this.#role = await createOnce(locked.cluster, root));
    await this.#allow(VOLUMES, volumesNamedIn(operation));
    let last: KubeObject | undefined;
    for (const { kind, object } of rest) {
      if (this.#isOver || this.#absence) return;
      const metadata = { ...object.metadata, ...ownedBy(role) };
      last = await createOnce(locked.cluster, { kind, object: { ...object, metadata } });
    }
    this.#job = last;
  }

  /**
   * Lets the watchdog patch these objects. Concurrent calls share one patch of its ClusterRole. A failure doesn't stop
   * the run, which may have a replica down.
   */
  #allow(kind: Kind, names: string[]): Promise<void> {
    const known = this.#names.get(kind);
    if (!known) return Promise.resolve();
    for (const name of names) known.add(name);
    return (this.#granting = this.#granting.then(async () => {
      const named = [...this.#names].filter(([, each]) => each.size > 0);
      const count = named.reduce((sum, [, each]) => sum + each.size, 0);
      if (!this.#role || this.#absence || count === this.#granted) return;
      const rules = named.map(([{ plural }, each]) => ({
        apiGroups: [''],
        resources: [plural],
        resourceNames: [...each],
        verbs: ['patch'],
      }));
      try {
        await this.#locked?.cluster.patch(CLUSTER_ROLES, this.#role.metadata, {
          rules: [...(this.#role.rules ?? []), ...rules],
        });
        this.#granted = count;
      } catch (error) {
        // Forbidden means that the user can't patch these either. After any other failure, the next write tries again.
        if (asProblem(error).details.id === 'forbidden') for (const name of names) known.delete(name);
      }
    }));
  }

  /** Undefined once the watchdog is running. */
  async #whatToWaitFor(seconds: number): Promise<{ trouble?: string } | undefined> {
    const { cluster } = this.#session;
    const job = this.#job;
    if (!job) return {};
    const lease = await cluster.get(LEASES, watchdogLeaseMetadata(this.#order.basis, this.#id));
    if (!lease) {
      // The watchdog removed itself while this process was suspended between two turns, so create a new one.
      await removeRunner(cluster, this.#id);
      this.#id = newWatchdogId();
      this.#creation = this.#role = this.#job = this.#renewal = undefined;
      this.#granted = 0;
      void this.start();
      return {};
    }
    const { renewTime } = lease.spec;
    if (renewTime && renewTime !== this.#renewal?.renewTime) this.#renewal = { renewTime, at: this.#lookedAt };
    this.#lookedAt = performance.now();
    if (this.#renewal && performance.now() - this.#renewal.at < LEASE_SECONDS * 1000) return undefined;
    if (seconds < 1) return {};

    const query = { namespace: job.metadata.namespace, labelSelector: `${RUN_LABEL}=${this.#id}` };
    const [pod] = await cluster.list(PODS, query);
    const trouble = pod ? podProblemOf(pod) : await lastWarningOn(cluster, job);
    const isHopeless = pod ? isStuck(pod, seconds) : /denied|violates|quota/.test(trouble ?? '');
    if (!isHopeless) return { trouble };
    await this.#continueWithout(`The watchdog's pod doesn't start: ${trouble ?? 'it exits at once'}`);
    return {};
  }

  async #continueWithout(why: string): Promise<void> {
    this.#absence = noWatchdog(why, IMAGE_OR_NAMESPACE_FIX);
    if (this.#role) await removeRunner(this.#session.cluster, this.#id).catch(() => {});
  }
}
