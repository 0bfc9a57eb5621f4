import type { Claim, Pod, StatefulSet, Volume } from '../../src/model/objects.ts';

// The rules that always hold, judged from the cluster's history alone. Nothing here comes from the program's code.

export type Rule =
  | 'one-down'
  | 'hold-kept'
  | 'volumes-kept'
  | 'movers-only-read'
  | 'writes-kept'
  | 'target-empty'
  | 'done-holds'
  | 'nodes-named'
  | 'comes-back';

export interface Violation {
  rule: Rule;
  message: string;
}

interface Objects {
  pods: Pod;
  persistentvolumeclaims: Claim;
  persistentvolumes: Volume;
  statefulsets: StatefulSet;
}

export type Resource = keyof Objects;

/** The latest run of the program. It has no `code` until it has exited. */
export interface Command {
  line: string;
  code?: number | null;
}

/** `object` is absent for a deletion. */
export type Change = {
  [R in Resource]: {
    resource: R;
    name: string;
    object?: Objects[R];
    version: number;
    duringCleanup: boolean;
    command?: Command;
  };
}[Resource];

type State = { [R in Resource]: Map<string, Objects[R]> };

/** A container that ran, and the volumes that it had. */
export interface Use {
  pod: string;
  role: 'replica' | 'mover' | 'other';
  /** Only the simulated nodes tell where a volume is, and what it held. */
  mounts: { volume: string; readOnly: boolean; place?: string; held?: string[] }[];
}

export const isMover = (labels: Record<string, string> = {}): boolean =>
  labels['app.kubernetes.io/managed-by'] === 'sts-storage';

export const isServing = (pod: Pod | undefined): boolean =>
  !pod?.metadata.deletionTimestamp &&
  (pod?.status?.conditions ?? []).some(({ type, status }) => type === 'Ready' && status === 'True');

export function replicaNames({ metadata, spec }: StatefulSet): string[] {
  return Array.from(
    { length: spec.replicas ?? 1 },
    (_, index) => `${metadata.name}-${index + (spec.ordinals?.start ?? 0)}`,
  );
}

/** `deployment/NAME`, for a pod of one. */
export function deploymentOf({ name, labels }: Pick<Pod['metadata'], 'name' | 'labels'>): string | undefined {
  const hash = labels?.['pod-template-hash'];
  return hash && `deployment/${name.split(`-${hash}-`)[0]}`;
}

/** A label for a pod that fills a PVC which no workload uses. That PVC is then guarded like a replica's. */
export const FILLS = 'test/fills';

export const isReplicaOfOtherKind = (metadata: Pick<Pod['metadata'], 'name' | 'labels'>): boolean =>
  deploymentOf(metadata) !== undefined || metadata.labels?.[FILLS] !== undefined;

const setOf = (pod: Pod): string | undefined =>
  pod.metadata.labels?.['statefulset.kubernetes.io/pod-name']?.replace(/-\d+$/, '');

/**
 * Replays the changes in the order that etcd made them, whichever watch brought them first.
 * `excused` are the UIDs of pods that the test itself took down.
 */
export function replay(changes: Change[], excused: Set<string>): { violations: Violation[]; uses: Use[] } {
  const state: State = {
    pods: new Map(),
    persistentvolumeclaims: new Map(),
    persistentvolumes: new Map(),
    statefulsets: new Map(),
  };
  /** The volumes that a replica has run on, each with its claim's name. */
  const precious = new Map<string, string>();
  const violations: Violation[] = [];
  const uses = new Map<string | undefined, Use>();

  for (const change of changes.toSorted((a, b) => a.version - b.version)) {
    const former = change.resource === 'pods' ? state.pods.get(change.name) : undefined;
    if (change.object) (state[change.resource] as Map<string, unknown>).set(change.name, change.object);
    // A StatefulSet that is being made again still says which replicas there are.
    else if (change.resource !== 'statefulsets') state[change.resource].delete(change.name);

    if (change.resource === 'pods') {
      const pod = change.object;
      const wasStopped = former && isServing(former) && (!pod || pod.metadata.deletionTimestamp);
      if (wasStopped && !excused.has(former.metadata.uid ?? '')) violations.push(...othersDown(state, former));
      if (pod?.spec.nodeName && !former?.spec.nodeName) violations.push(...scheduledDuringHold(state, pod));
      if (pod?.status?.containerStatuses?.some((each) => each.state?.running) && !uses.has(pod.metadata.uid)) {
        const mounts = mountsOf(state, pod);
        const role = isMover(pod.metadata.labels)
          ? 'mover'
          : setOf(pod) || isReplicaOfOtherKind(pod.metadata)
            ? 'replica'
            : 'other';
        uses.set(pod.metadata.uid, { pod: change.name, role, mounts });
        if (role === 'replica') for (const { volume, claim } of mounts) precious.set(volume, claim);
      }
    }
    for (const [volume, claim] of precious) {
      const danger = dangerTo(state, volume, claim);
      if (!danger) continue;
      precious.delete(volume);
      if (change.duringCleanup) continue;
      violations.push({ rule: 'volumes-kept', message: `${volume}, which served ${claim}, ${danger}` });
    }
  }
  return { violations, uses: [...uses.values()] };
}

function othersDown(state: State, stopped: Pod): Violation[] {
  const set = state.statefulsets.get(setOf(stopped) ?? '');
  const replicas = set ? replicaNames(set) : [];
  const { name } = stopped.metadata;
  const down = replicas.filter((other) => other !== name && !isServing(state.pods.get(other)));
  if (!replicas.includes(name) || down.length === 0) return [];
  return [{ rule: 'one-down', message: `${name} was stopped while ${down.join(', ')} was not serving` }];
}

function scheduledDuringHold(state: State, { metadata }: Pod): Violation[] {
  const deployment = deploymentOf(metadata);
  const held = state.pods
    .values()
    .find(
      ({ metadata: other }) =>
        deploymentOf(other) === deployment && other.deletionTimestamp && other.finalizers?.includes('sts-storage/hold'),
    );
  return deployment && held
    ? [{ rule: 'hold-kept', message: `${metadata.name} got a node while ${held.metadata.name} was held` }]
    : [];
}

function mountsOf(state: State, { spec }: Pod): { volume: string; claim: string; readOnly: boolean }[] {
  const containers = [...(spec.initContainers ?? []), ...spec.containers];
  const writable = containers.flatMap((each) => [
    ...(each.volumeMounts ?? []).filter(({ readOnly }) => !readOnly),
    ...(each.volumeDevices ?? []),
  ]);
  return (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim: source }) => {
    const volume = state.persistentvolumeclaims.get(source?.claimName ?? '')?.spec.volumeName;
    if (!source || !volume) return [];
    return { volume, claim: source.claimName, readOnly: source.readOnly || !writable.some((use) => use.name === name) };
  });
}

function dangerTo(state: State, name: string, claimName: string): string | undefined {
  const volume = state.persistentvolumes.get(name);
  if (!volume || volume.metadata.deletionTimestamp) return 'was deleted';
  if (volume.spec.persistentVolumeReclaimPolicy === 'Retain') return undefined;
  // A renamed volumeClaimTemplate gives the volume to another claim of the same replica.
  const boundTo = volume.spec.claimRef?.name ?? '';
  const replicaOf = (claim: string): string => /-[^-]+-\d+$/.exec(claim)?.[0] ?? claim;
  // `rename` gives it to any claim, and an unused one has no pod that would show that.
  const isRenamed = replicaOf(boundTo) === replicaOf(claimName) || volume.metadata.annotations?.['sts-storage/rename'];
  const claim = state.persistentvolumeclaims.get(isRenamed ? boundTo : claimName);
  const isBound = claim?.spec.volumeName === name && volume.spec.claimRef?.uid === claim.metadata.uid;
  return isBound && !claim.metadata.deletionTimestamp ? undefined : 'was neither bound to it nor set to Retain';
}

/** `uses` are in the order that they began. */
export function moversWriting(uses: Use[]): Violation[] {
  const precious = new Set<string>();
  return uses.flatMap(({ pod, role, mounts }) => {
    if (role === 'replica') for (const { volume } of mounts) precious.add(volume);
    return mounts
      .filter(({ volume, readOnly }) => role === 'mover' && !readOnly && precious.has(volume))
      .map(({ volume }) => ({
        rule: 'movers-only-read',
        message: `${pod} could write to ${volume}, which a replica had run on`,
      }));
  });
}

const isNested = (one: string, other: string): boolean =>
  `${one}/`.startsWith(`${other}/`) || `${other}/`.startsWith(`${one}/`);

/** The first mover that can write to a volume finds it empty, and no other volume is in the same place. */
export function targetsInUse(uses: Use[]): Violation[] {
  const written = new Set<string>();
  const everyMount = uses.flatMap(({ mounts }) => mounts);
  return uses.flatMap(({ pod, role, mounts }) =>
    mounts.flatMap(({ volume, readOnly, place, held = [] }): Violation[] => {
      if (role !== 'mover' || readOnly || !place || written.has(volume)) return [];
      written.add(volume);
      const other = everyMount.find((each) => each.volume !== volume && each.place && isNested(each.place, place));
      const fault = other ? `shares its storage with ${other.volume}` : held.length > 0 && `held ${held.join(', ')}`;
      return fault ? [{ rule: 'target-empty', message: `${pod} could write to ${volume}, which ${fault}` }] : [];
    }),
  );
}

/** Only an operator deletes a StatefulSet in the foreground, and a command that led to that must not succeed. */
export const successesUndone = (changes: Change[]): Violation[] =>
  changes
    .filter(
      ({ resource, object }) =>
        resource === 'statefulsets' && object?.metadata.finalizers?.includes('foregroundDeletion'),
    )
    .filter(({ command }) => command?.code === 0)
    .slice(0, 1)
    .map(({ name, command }) => ({
      rule: 'done-holds',
      message: `\`${command?.line}\` succeeded, yet ${name} was deleted with its pods`,
    }));
