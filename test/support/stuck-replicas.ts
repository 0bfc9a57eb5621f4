import { setTimeout as sleep } from 'node:timers/promises';
import { pathOf, type Api } from '../../scripts/sandbox/api.ts';
import type { Informer } from '../../scripts/sandbox/informer.ts';
import type { ClusterEvent, Pod } from '../../src/model/objects.ts';
import { deploymentOf, isServing, type Violation } from './rules.ts';

/** A change this shortly before the stop may have come after the program's last look. */
const TOO_LATE_MS = 1000;
/** For the scheduler to try again once a PVC is bound. */
const PATIENCE_MS = 5000;

const replicaOf = ({ metadata }: Pod): string => deploymentOf(metadata) ?? metadata.name;

const isHeld = (pod: Pod | undefined): boolean => pod?.metadata.finalizers?.includes('sts-storage/hold') ?? false;

/**
 * Finds a Ready replica that the program stopped, and that the cluster then won't create, schedule or configure. If the
 * test has changed nothing since before that stop, the cause was there already, so the program could have known.
 */
export class StuckReplicas {
  /** When the test last changed something other than through its API client. */
  changedAt = 0;
  readonly #api: Api;
  readonly #namespace: string;
  readonly #pods: Informer<Pod>;
  /** Those that have not been Ready since. */
  readonly #stoppedAt = new Map<string, number>();

  constructor(api: Api, namespace: string, pods: Informer<Pod>) {
    [this.#api, this.#namespace, this.#pods] = [api, namespace, pods];
    pods.onChange((pod, before) => {
      if (pod && isServing(pod)) this.#stoppedAt.delete(replicaOf(pod));
      else if (pod && isServing(before) && isHeld(pod) && pod.metadata.deletionTimestamp)
        this.#stoppedAt.set(replicaOf(pod), Date.now());
    });
  }

  async violations(): Promise<Violation[]> {
    if ((await this.#stuck()).length > 0) await sleep(PATIENCE_MS);
    return this.#stuck();
  }

  async #stuck(): Promise<Violation[]> {
    const changedAt = Math.max(this.changedAt, this.#api.wroteAt);
    const knowable = [...this.#stoppedAt].filter(([, stoppedAt]) => changedAt < stoppedAt - TOO_LATE_MS);
    const causes = await Promise.all(knowable.map(([name]) => this.#causeFor(name)));
    return knowable.flatMap(([name], index): Violation[] =>
      causes[index]
        ? [{ rule: 'comes-back', message: `${name} could not come back, and that was knowable: ${causes[index]}` }]
        : [],
    );
  }

  async #causeFor(name: string): Promise<string | undefined> {
    const pod =
      this.#pods.get(`${this.#namespace}/${name}`) ??
      this.#pods.all().find((each) => replicaOf(each) === name && !isHeld(each));
    if (pod) {
      const waiting = pod.status?.containerStatuses?.map(({ state }) => state?.waiting) ?? [];
      const reasons = [...(pod.status?.conditions ?? []), ...waiting];
      return reasons.find((each) => ['Unschedulable', 'CreateContainerConfigError'].includes(each?.reason ?? ''))
        ?.message;
    }
    const events = await this.#api.list<ClusterEvent>(pathOf('events', this.#namespace));
    return events.find(({ reason, message }) => reason === 'FailedCreate' && message?.includes(` ${name} `))?.message;
  }
}
