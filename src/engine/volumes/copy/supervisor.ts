import { isApiError } from '../../../kube/cluster.ts';
import { PODS } from '../../../kube/kinds.ts';
import type { Wait } from '../../../model/events.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { isFinished, isHeld } from '../../../model/pods.ts';
import { Problem } from '../../../model/problem.ts';
import { lastingProblem } from '../../../mover/spec/failure.ts';
import { digestOf, MADE_FOR, SIGNAL, type MoverRole } from '../../../mover/spec/names.ts';
import { shrinksTo, type MoverSpec } from '../../../mover/spec/pod.ts';
import type { MoverReport } from '../../../mover/spec/report.ts';
import { waitFor, type Run } from '../../context/run.ts';
import { boundVolumeOf, provisioningTrouble, type Ends } from '../staging/ends.ts';
import { Patience } from '../staging/patience.ts';
import { requireNode, type Route } from '../staging/route.ts';
import { healthOf, requireOnItsNode, requireSecondMount, startingTrouble, type Health } from './health.ts';
import { launch, specFor } from './launch.ts';
import { backgroundLogReader, logReader, type ReadLog } from './logs.ts';
import { dismiss, type Movers } from './remove.ts';
import { wordsOf } from './words.ts';

const MOST_RESTARTS = 3;

/** A source's token or hold comes back in its report. An inspector or a wiper answers only the order that it was made for. */
export type Order =
  | { kind: 'inspect' | 'wipe'; token: string }
  /** With `sparesRunning`, a source that runs already is asked for nothing. */
  | { kind: 'catch-up'; token: string; sparesRunning: boolean }
  | { kind: 'final'; hold: string };

/** A source's or inspector's report; or that all is ready for a copy that can't be warm; or what is missing. */
export type MoverState = { report: MoverReport } | { readyForCold: true } | { wait: Wait };

const annotationOf = (pod: Pod | undefined, key: string): string => pod?.metadata.annotations?.[key] ?? '';

const claimsDigest = ({ claim, staging }: Ends): string => digestOf(claim.metadata.uid, staging.metadata.uid);

export const isMadeFor = (mover: Pod | undefined, ends: Ends): boolean =>
  annotationOf(mover, MADE_FOR).startsWith(`${claimsDigest(ends)}.`);

/** Brings the movers of one volume to carry out an order, one look at a time, and replaces them when they die. */
export class MoverSupervisor {
  readonly #run: Run;
  readonly #replica: ReplicaPlan;
  readonly #order: Order;
  readonly #signal: string;
  readonly #patience: Patience;
  readonly #glimpse: ReadLog;
  /** A mover that was dead before we came may have failed for a cause that the user has mended since. */
  readonly #seenAlive = new Set<string | undefined>();
  readonly #spent = new Set<string | undefined>();
  #launches = 0;
  #lastDeath?: string;
  #lastWords?: string;
  #spec?: MoverSpec;

  constructor(run: Run, replica: ReplicaPlan, order: Order) {
    this.#run = run;
    this.#replica = replica;
    this.#order = order;
    this.#signal = order.kind === 'final' ? `final ${order.hold} ${run.settings.verify}` : `catch-up ${order.token}`;
    this.#patience = new Patience(run);
    this.#glimpse = backgroundLogReader(run);
  }

  async advance(ends: Ends, route: Route, movers: Movers): Promise<MoverState> {
    const { moverImage, moverPullSecret, helperImage, moverTemplate } = this.#run.settings;
    const setting =
      this.#order.kind === 'inspect' || this.#order.kind === 'wipe'
        ? [this.#order.token, route.target]
        : [route.pod?.metadata.uid, route.source, route.target, shrinksTo(ends.volume)];
    const extras = [helperImage, moverTemplate, !ends.volume.warm];
    const madeFor = `${claimsDigest(ends)}.${digestOf(setting, moverImage, moverPullSecret)}${extras.some(Boolean) ? digestOf(extras) : ''}`;
    const pods = Object.values(movers);
    await requireOnItsNode(this.#run, pods);
    const fits = pods.every((pod) => annotationOf(pod, MADE_FOR) === madeFor && !this.#spent.has(pod.metadata.uid));
    const usable = fits && this.#canObey(movers.source);
    const isSpared = this.#order.kind === 'catch-up' && this.#order.sparesRunning;
    if (usable && movers.source && !isSpared) await this.#tell(movers.source);

    // The end of a final pass shows in the pod's status, and no request for a log may hold that up.
    const readLog = this.#order.kind === 'final' && movers.source ? this.#glimpse : logReader(this.#run);
    const [source, receiver, probe, inspector, wiper] = await Promise.all(
      [movers.source, movers.receiver, movers.probe, movers.inspector, movers.wiper].map(
        async (pod) => pod && healthOf(pod, readLog),
      ),
    );
    this.#passOnWords(ends, [receiver, probe, inspector, source]);
    // A result stands whatever has become of the movers since.
    if (source?.state === 'done' && this.#order.kind === 'final' && source.report.holdId === this.#order.hold) {
      if (isMadeFor(movers.source, ends)) return source;
    }
    // The receiver first: a source that lost it would blame the network.
    const dead =
      usable &&
      (this.#isDead(ends, movers.receiver, receiver) ||
        this.#isDead(ends, movers.source, source) ||
        this.#isDead(ends, movers.probe, probe) ||
        this.#isDead(ends, movers.inspector, inspector) ||
        this.#isDead(ends, movers.wiper, wiper));
    if (!usable || dead || (movers.source && route.source !== route.target && !movers.receiver)) {
      for (const pod of pods) this.#spent.add(pod.metadata.uid);
      await dismiss(this.#run, pods);
      return waitFor(`the movers of ${ends.volume.claim} to stop, so that new ones can start`, this.#lastDeath);
    }
    if (movers.wiper) return wiper && 'report' in wiper ? wiper : this.#waitForStart(ends, movers.wiper);
    if (movers.inspector) return inspector?.state === 'done' ? inspector : this.#waitForStart(ends, movers.inspector);
    if (movers.source) {
      if (source?.state === 'running') return source;
      if (this.#order.kind === 'catch-up' && route.pod)
        await requireSecondMount(this.#run, ends, movers.source, this.#patience);
      return this.#waitForStart(ends, movers.source);
    }
    return this.#startNext(ends, route, madeFor, movers, { receiver, probe });
  }

  #passOnWords({ volume: { claim } }: Ends, healths: (Health | undefined)[]): void {
    const words = wordsOf(healths);
    if (words === undefined || words === this.#lastWords) return;
    this.#lastWords = words;
    this.#run.emit({ type: 'mover', replica: this.#replica.name, claim, words });
  }

  /** A source makes one final pass, and none after it. */
  #canObey(source: Pod | undefined): boolean {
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
      // It has gone or been replaced, which the next look shows.
      if (!isApiError(error, 404, 409, 422)) throw error;
    }
  }

  #isDead({ volume }: Ends, pod: Pod | undefined, health: Health | undefined): boolean {
    const uid = pod?.metadata.uid;
    if (health?.state !== 'dead') {
      this.#seenAlive.add(uid);
      return false;
    }
    const problem = this.#seenAlive.has(uid) && lastingProblem(volume.claim, health.failure);
    if (problem) throw problem;
    this.#lastDeath = health.failure.message;
    return true;
  }

  async #waitForStart(ends: Ends, pod: Pod): Promise<MoverState> {
    const unbound = !boundVolumeOf(ends.staging);
    const provisioner = unbound ? await provisioningTrouble(this.#run, ends, this.#patience) : undefined;
    const said = provisioner ?? (await startingTrouble(this.#run, pod, this.#patience));
    return waitFor(unbound ? `a new volume for ${ends.volume.claim}` : `the mover ${pod.metadata.name} to start`, said);
  }

  /** In order: the receiver if the copy crosses nodes, the probe if one is needed, then the source. */
  async #startNext(
    ends: Ends,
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
      // Its sidecar keeps it running, and a ReadWriteOncePod volume takes one pod.
      await dismiss(run, [movers.probe]);
      return waitFor(`the mover ${movers.probe.metadata.name} to stop`);
    }
    if (route.pod?.metadata.deletionTimestamp && !isHeld(route.pod)) return waitFor(`${this.#replica.name} to restart`);

    if (Object.keys(movers).length === 0 && ++this.#launches > 1 + MOST_RESTARTS) {
      throw new Problem('failed', `The mover of ${ends.volume.claim} failed ${this.#launches - 1} times.`, {
        id: 'mover-failed',
        clusterSaid: this.#lastDeath,
        fix: 'Mend what stops it. What has been copied so far is kept.',
      });
    }
    if (this.#spec?.madeFor !== madeFor) this.#spec = await specFor(run, this.#replica, ends, route, madeFor);
    const spec = this.#spec;
    const needsFsGroup = spec.identity.kind === 'application' && spec.identity.fsGroup !== undefined && !crosses;
    const needsProbe = warming && !movers.probe && (needsFsGroup || !ends.volume.warm);
    const copier = crosses && !movers.receiver ? 'receiver' : needsProbe ? 'probe' : 'source';
    const role = this.#order.kind === 'inspect' ? 'inspector' : this.#order.kind === 'wipe' ? 'wiper' : copier;
    const node = await requireNode(run, role === 'receiver' || role === 'inspector' ? route.target : route.source);
    const pod = await launch(run, spec, { role, node, receiver, signal: this.#signal, owner: route.pod });
    this.#seenAlive.add(pod?.metadata.uid);
    return waitFor(`the mover of ${ends.volume.claim} to start`);
  }
}
