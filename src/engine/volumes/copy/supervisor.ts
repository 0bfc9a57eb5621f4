import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import type { Wait } from '../../../model/events.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isFinished, isHeld } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { formatBytes } from '../../../model/quantity.ts';
import { count } from '../../../model/wording.ts';
import { lastingProblem } from '../../../mover/spec/failure.ts';
import { digestOf, MADE_FOR, SIGNAL, type MoverRole } from '../../../mover/spec/names.ts';
import { AGENT_DIGEST, isTrackable, shrinksTo, type MoverSpec } from '../../../mover/spec/pod.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { boundVolumeOf, provisioningWarning, type CopyEndpoints } from '../staging/endpoints.ts';
import { ErrorTimer } from '../staging/error-timer.ts';
import { requireNode, type Route } from '../staging/route.ts';
import { healthOf, requireOnItsNode, requireSecondMount, whyNotStarted, type Health } from './health.ts';
import { launchMover, specFor } from './launch.ts';
import { backgroundLogReader, logReader, type ReadLog } from './logs.ts';
import { verifyModeOf } from './lookups.ts';
import { deleteMoverPods, type Movers } from './remove.ts';
import { trackerStartFailure, untrackedReason, warnUntracked } from './tracking.ts';

function reportText({
  phase,
  bytesDone,
  bytesTotal,
  filesTotal,
  backlog,
  verifiedBytes,
  found,
  tracking,
}: MoverReport): string {
  if (found) return `the new volume holds ${found.description || found.kind}`;
  if (phase === 'done' && verifiedBytes !== undefined) return `done, ${formatBytes(verifiedBytes)} verified`;
  if (phase === 'resting' && backlog) {
    const { bytes, files } = backlog.behind;
    return `between passes, behind by ${formatBytes(bytes)} in ${count(files, 'file')}${tracking?.state === 'on' ? ', tracking writes' : ''}`;
  }
  const amount = bytesTotal && `${formatBytes(bytesDone)} of ${formatBytes(bytesTotal)}`;
  return [phase, amount, filesTotal && count(filesTotal, 'file')].filter(Boolean).join(', ');
}

/** Describes a volume's movers: the first failure, or else the last report. */
function describeMovers(healths: (Health | undefined)[]): string | undefined {
  const dead = healths.find((health) => health?.state === 'dead');
  if (dead) return `failed: ${dead.failure.message}`;
  const reports = healths.flatMap((health) => (health && 'report' in health ? health.report : []));
  // A receiver only ever reports `listening`.
  const latest = reports.findLast(({ phase }) => phase !== 'listening');
  return latest && reportText(latest);
}

const MOST_RESTARTS = 3;

/**
 * A source mover repeats the token or hold id in its report. An inspector or a wiper answers only the request that it
 * was created for.
 */
export type MoverRequest =
  | { kind: 'inspect' | 'wipe'; token: string }
  /** With `skipIfRunning`, a source mover that is already running is not asked for another pass. */
  | { kind: 'catch-up'; token: string; skipIfRunning: boolean }
  | { kind: 'final'; hold: string };

/** A mover's report, or that everything is ready for a cold copy, or what we are waiting for. */
export type MoverState = { report: MoverReport } | { readyForCold: true } | { wait: Wait };

const annotationOf = (pod: Pod | undefined, key: string): string => pod?.metadata.annotations?.[key] ?? '';

const claimsDigest = ({ claim, staging }: CopyEndpoints): string => digestOf(claim.metadata.uid, staging.metadata.uid);

export const isMadeFor = (mover: Pod | undefined, ends: CopyEndpoints): boolean =>
  annotationOf(mover, MADE_FOR).startsWith(`${claimsDigest(ends)}.`);

/** Makes the movers of one volume carry out a request, one poll at a time, and replaces them when they fail. */
export class MoverSupervisor {
  readonly #run: Run;
  readonly #replica: ReplicaPlan;
  readonly #order: MoverRequest;
  readonly #signal: string;
  readonly #timer: ErrorTimer;
  readonly #readLogInBackground: ReadLog;
  /** A mover that failed before this process started gets another try, since the user may have fixed the cause. */
  readonly #seenAlive = new Set<string | undefined>();
  readonly #spent = new Set<string | undefined>();
  #launches = 0;
  #lastFailure?: string;
  #lastStatus?: string;
  #spec?: MoverSpec;
  /** The node's container runtime can't start a tracker. */
  #lacksTracing = false;

  constructor(run: Run, replica: ReplicaPlan, order: MoverRequest) {
    this.#run = run;
    this.#replica = replica;
    this.#order = order;
    this.#signal =
      order.kind === 'final' ? `final ${order.hold} ${verifyModeOf(run, replica)}` : `catch-up ${order.token}`;
    this.#timer = new ErrorTimer(run);
    this.#readLogInBackground = backgroundLogReader(run);
  }

  async advance(ends: CopyEndpoints, route: Route, movers: Movers): Promise<MoverState> {
    const { moverImage, moverPullSecret, moverTemplate, trackWrites } = this.#run.settings;
    const setting =
      this.#order.kind === 'inspect' || this.#order.kind === 'wipe'
        ? [this.#order.token, route.target]
        : [route.pod?.metadata.uid, route.source, route.target, shrinksTo(ends.volume)];
    const making = [setting, AGENT_DIGEST, moverImage, moverPullSecret, moverTemplate, ends.volume.warm, trackWrites];
    const madeFor = `${claimsDigest(ends)}.${digestOf(making)}`;
    const pods = Object.values(movers);
    await requireOnItsNode(this.#run, pods);
    this.#dropUnstartableTracker(ends, movers.source);
    const fits = pods.every((pod) => annotationOf(pod, MADE_FOR) === madeFor && !this.#spent.has(pod.metadata.uid));
    const usable = fits && this.#canAcceptRequest(movers.source);
    const isSpared = this.#order.kind === 'catch-up' && this.#order.skipIfRunning;
    if (usable && movers.source && !isSpared) await this.#tell(movers.source);

    // The pod's status shows the end of a final pass, and a slow log request must not delay seeing it.
    const readLog = this.#order.kind === 'final' && movers.source ? this.#readLogInBackground : logReader(this.#run);
    const [source, receiver, probe, inspector, wiper] = await Promise.all(
      [movers.source, movers.receiver, movers.probe, movers.inspector, movers.wiper].map(
        async (pod) => pod && healthOf(pod, readLog),
      ),
    );
    this.#emitStatus(ends, [receiver, probe, inspector, source]);
    const reason = source && 'report' in source && usable && untrackedReason(source.report);
    if (reason) warnUntracked(this.#run, ends.volume.claim, reason);
    // A finished final pass is valid, whatever has happened to the movers since.
    if (source?.state === 'done' && this.#order.kind === 'final' && source.report.holdId === this.#order.hold) {
      if (isMadeFor(movers.source, ends)) return source;
    }
    // Check the receiver first: if it failed, the source mover would only report a network error.
    const dead =
      usable &&
      (this.#isDead(ends, movers.receiver, receiver) ||
        this.#isDead(ends, movers.source, source) ||
        this.#isDead(ends, movers.probe, probe) ||
        this.#isDead(ends, movers.inspector, inspector) ||
        this.#isDead(ends, movers.wiper, wiper));
    if (!usable || dead || (movers.source && route.source !== route.target && !movers.receiver)) {
      for (const pod of pods) this.#spent.add(pod.metadata.uid);
      await deleteMoverPods(this.#run, pods);
      return waitFor(`the mover pods of ${ends.volume.claim} to stop, so that new ones can start`, this.#lastFailure);
    }
    if (movers.wiper) return wiper && 'report' in wiper ? wiper : this.#waitForStart(ends, movers.wiper);
    if (movers.inspector) return inspector?.state === 'done' ? inspector : this.#waitForStart(ends, movers.inspector);
    if (movers.source) {
      if (source?.state === 'running') return source;
      if (this.#order.kind === 'catch-up' && route.pod)
        await requireSecondMount(this.#run, ends, movers.source, this.#timer);
      return this.#waitForStart(ends, movers.source);
    }
    return this.#startNext(ends, route, madeFor, movers, { receiver, probe });
  }

  #dropUnstartableTracker({ volume }: CopyEndpoints, source: Pod | undefined): void {
    const failure = trackerStartFailure(source);
    if (failure === undefined) return;
    this.#lacksTracing = true;
    this.#spent.add(source?.metadata.uid);
    warnUntracked(this.#run, volume.claim, `the tracker container can't start (${failure})`);
  }

  #emitStatus({ volume: { claim } }: CopyEndpoints, healths: (Health | undefined)[]): void {
    const words = describeMovers(healths);
    if (words === undefined || words === this.#lastStatus) return;
    this.#lastStatus = words;
    this.#run.emit({ type: 'mover', replica: this.#replica.name, claim, words });
  }

  /** A source mover makes one final pass, and no pass after it. */
  #canAcceptRequest(source: Pod | undefined): boolean {
    const told = annotationOf(source, SIGNAL);
    return told === this.#signal || !told.startsWith('final ');
  }

  async #tell(source: Pod): Promise<void> {
    if (annotationOf(source, SIGNAL) === this.#signal || isFinished(source)) return;
    const { name, namespace, uid } = source.metadata;
    try {
      await this.#run.cluster.patch(
        PODS,
        { name, namespace },
        { metadata: { uid, annotations: { [SIGNAL]: this.#signal } } },
      );
    } catch (error) {
      // The pod has been deleted or replaced. The next poll will see that.
      if (!isApiError(error, 404, 409, 422)) throw error;
    }
  }

  #isDead({ volume }: CopyEndpoints, pod: Pod | undefined, health: Health | undefined): boolean {
    const uid = pod?.metadata.uid;
    if (health?.state !== 'dead') {
      this.#seenAlive.add(uid);
      return false;
    }
    const problem = this.#seenAlive.has(uid) && lastingProblem(volume.claim, health.failure);
    if (problem) throw problem;
    this.#lastFailure = health.failure.message;
    return true;
  }

  async #waitForStart(ends: CopyEndpoints, pod: Pod): Promise<MoverState> {
    const unbound = !boundVolumeOf(ends.staging);
    const provisioner = unbound ? await provisioningWarning(this.#run, ends, this.#timer) : undefined;
    const said = provisioner ?? (await whyNotStarted(this.#run, pod, this.#timer));
    return waitFor(
      unbound ? `a new volume for ${ends.volume.claim}` : `the mover pod ${pod.metadata.name} to start`,
      said,
    );
  }

  /** In order: the receiver if the copy crosses nodes, the probe if one is needed, then the source. */
  async #startNext(
    ends: CopyEndpoints,
    route: Route,
    madeFor: string,
    movers: Movers,
    health: Partial<Record<MoverRole, Health>>,
  ): Promise<MoverState> {
    const run = this.#run;
    const crosses = route.source !== route.target;
    const receiver = movers.receiver?.status?.podIP;
    const listens = health.receiver?.state === 'running' && health.receiver.report.phase === 'listening';
    const warming = this.#order.kind === 'catch-up';
    if (movers.receiver && !(listens && receiver)) return this.#waitForStart(ends, movers.receiver);
    if (movers.probe && warming && health.probe?.state !== 'done') return this.#waitForStart(ends, movers.probe);
    if (movers.probe && warming && !ends.volume.warm && (!crosses || movers.receiver)) return { readyForCold: true };
    if (movers.probe && !warming && !isFinished(movers.probe) && !crosses) {
      // A sidecar keeps the probe pod running, and only one pod can use a ReadWriteOncePod volume.
      await deleteMoverPods(run, [movers.probe]);
      return waitFor(`the mover pod ${movers.probe.metadata.name} to stop`);
    }
    if (route.pod?.metadata.deletionTimestamp && !isHeld(route.pod)) return waitFor(`${this.#replica.name} to restart`);

    if (Object.keys(movers).length === 0 && ++this.#launches > 1 + MOST_RESTARTS) {
      throw new Problem('failed', `The mover pod of ${ends.volume.claim} failed ${this.#launches - 1} times.`, {
        id: 'mover-failed',
        clusterSaid: this.#lastFailure,
        fix: 'Fix the error that stops the mover pod. What has been copied so far is kept.',
      });
    }
    if (this.#spec?.madeFor !== madeFor) this.#spec = await specFor(run, this.#replica, ends, route, madeFor);
    const spec = this.#spec;
    const needsFsGroup = spec.identity.kind === 'application' && spec.identity.fsGroup !== undefined && !crosses;
    const needsProbe = warming && !movers.probe && (needsFsGroup || !ends.volume.warm);
    const copier = crosses && !movers.receiver ? 'receiver' : needsProbe ? 'probe' : 'source';
    const role = this.#order.kind === 'inspect' ? 'inspector' : this.#order.kind === 'wipe' ? 'wiper' : copier;
    const node = await requireNode(run, role === 'receiver' || role === 'inspector' ? route.target : route.source);
    const hasTracker = warming && !this.#lacksTracing && isTrackable(spec);
    const pod = await launchMover(run, spec, {
      role,
      node,
      receiver,
      signal: this.#signal,
      owner: route.pod,
      hasTracker,
    });
    this.#seenAlive.add(pod?.metadata.uid);
    return waitFor(`the mover pod of ${ends.volume.claim} to start`);
  }
}
