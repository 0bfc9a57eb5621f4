import * as z from 'zod/mini';
import type { Goal, Settings } from '../model/goal.ts';
import { moverTemplateSchema } from '../model/mover-template.ts';
import type { Claim, StatefulSet } from '../model/objects.ts';
import type { Plan, PodPlacement } from '../model/plan.ts';
import { parseQuantity } from '../model/quantity.ts';
import { PHASES, type Phase } from './phase.ts';

// The schema only validates. The stored JSON is used as it is, so that fields added by a newer release are preserved.
const { object, optional, array, string, number, boolean } = z;

/** For a value whose TypeScript type is declared elsewhere. Only the parts that could do harm are validated. */
const typed = <T>(parts: z.ZodMiniType): z.ZodMiniType<T> => parts as z.ZodMiniType<T>;

const name = string().check(z.regex(/^[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/));
/** The name of a workload or of a replica. */
const workload = string().check(z.regex(/^(deployment\/|pvc\/)?[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?$/));
const quantity = string().check(z.refine((text) => parseQuantity(text) !== undefined));
const ordinal = z.int().check(z.nonnegative());
const flag = optional(boolean());
const command = z.enum(['resize', 'migrate', 'relocate', 'evacuate', 'apply', 'rename', 'rollback']);
const manifest = object({ metadata: object({ name, namespace: name }), spec: object({}) });
const binding = object({ selector: optional(object({})), volumeName: optional(string()) });
export const windowSchema = object({ startAt: optional(string()), deadline: optional(string()) });
const shape = object({
  size: quantity,
  storageClass: optional(string()),
  attributesClass: optional(string()),
  accessMode: optional(string()),
  binding: optional(binding),
});

const volumePlan = object({
  action: z.enum(['keep', 'expand', 'modify', 'copy', 'snapshot', 'rebuild', 'revert']),
  template: name,
  claim: name,
  from: shape,
  to: shape,
  volume: optional(name),
  snapshotClass: optional(name),
});

const setFields = object({
  claimTemplates: array(object({ metadata: object({ name }) })),
  selector: object({}),
  serviceName: string(),
  podManagementPolicy: string(),
  podLabels: z.record(string(), string()),
  containers: array(object({ name })),
  volumes: array(object({ name })),
});
const renames = optional(z.record(name, name));

const renameEnd = object({ namespace: name, name: workload, replicas: ordinal });
const renamePlan = object({
  from: renameEnd,
  to: renameEnd,
  moves: array(object({ volume: name, size: quantity, from: manifest, to: manifest })).check(z.minLength(1)),
});

export const planSchema = object({
  command,
  namespace: name,
  name: workload,
  size: optional(quantity),
  sizes: optional(z.record(name, quantity)),
  replicas: array(
    object({
      ordinal,
      name: workload,
      state: z.enum(['serving', 'down', 'absent']),
      from: object({ node: optional(name) }),
      to: optional(object({ node: name, allowed: array(name) })),
      restart: boolean(),
      pods: optional(array(name)),
      volumes: array(volumePlan),
    }),
  ),
  rename: optional(renamePlan),
  namedClaims: optional(array(name)),
  cordons: optional(array(name)),
  app: optional(name),
  group: optional(array(name)),
  template: optional(
    object({
      when: z.enum(['first', 'last']),
      claims: array(object({ template: name, from: shape, to: shape })),
      set: optional(object({ from: setFields, to: setFields, renames })),
    }),
  ),
  pin: optional(object({ requirements: array(object({})), tolerations: array(object({})) })),
  backups: optional(array(object({ claim: name, snapshotClass: optional(name) }))),
});

const settings = object({
  accept: array(string()),
  verify: z.enum(['changed', 'full']),
  timeoutSeconds: number().check(z.positive()),
  settleSeconds: optional(number()),
  parallel: z.int().check(z.positive()),
  bytesPerSecond: optional(number()),
  moverImage: string(),
  moverTemplate: optional(moverTemplateSchema),
  snapshotClass: optional(name),
  leaderSelector: optional(string()),
  app: optional(name),
  group: optional(string()),
  selectedBy: optional(string()),
});

/** One volume being replaced. */
const swap = object({
  /** The PVC as it was before. The new PVC is created from it, and so is the old one if the turn is aborted. */
  claim: typed<Claim>(manifest),
  oldVolume: name,
  /** For a copy, this is set only after the new PV was found to be empty (safety rule 8). */
  newVolume: optional(name),
  /** `newVolume` has not been checked for being empty: format 1 recorded it as soon as it was bound. */
  uninspected: flag,
  /** The node on which an inspector pod found `newVolume` completely empty. A PV without this must never be wiped. */
  emptyOn: optional(name),
  verifiedBytes: optional(number()),
  readBytes: optional(number()),
  writtenBytes: optional(number()),
  /** How long an incremental snapshot, and a restore, took while the replica served. */
  snapshotSeconds: optional(number()),
  restoreSeconds: optional(number()),
  /** The driver refused to attach the trial volume at first, so it restores the data after it has bound the PVC. */
  restoresAfterBinding: optional(boolean()),
});

const replica = object({
  phase: z.enum(Object.keys(PHASES) as Phase[]),
  /** The held pod's UID, or for a replica with no pod, a token of the StatefulSet's generation. */
  holdId: optional(name),
  /**
   * Only for a Deployment or a PVC: the UIDs of the pods that existed when its turn began. The turn stops those in
   * `held`. Those in `ended` had already finished, and belong to the workload or mount its PVCs. `ready` counts the
   * held pods that were Ready.
   */
  pods: optional(object({ held: array(string()), ended: array(string()), ready: ordinal })),
  /** Its pods run on several nodes, so the mover's node may have cached file times that are out of date. */
  onSeveralNodes: flag,
  /** A pod may have started on the new PVs before we released the replica. It can't go back to the old PVs then. */
  escaped: flag,
  /** Its peers may have been told to remove it from the database cluster. They would reject the data on its old PVs. */
  forgotten: flag,
  /** It was Ready when its turn came. A replica that wasn't Ready may be worked on whatever the state of its peers. */
  wasServing: flag,
  /** It is on its new volumes, but landed on the wrong node. Its next turn only moves it. */
  onlyMoves: flag,
  stoppedAt: optional(number()),
  /** When it last stopped for its turn. Its old PVs have the data as of that time. */
  frozenAt: optional(number()),
  downtimeSeconds: optional(number()),
  /** The latest estimate of its downtime. `floor` is the part of `high` that more warm passes can't reduce. */
  expected: optional(object({ low: number(), high: number(), floor: number() })),
  /** How many bytes its movers have found on its volumes. */
  dataBytes: optional(number()),
  /** How many files they have found, of any type except directories. */
  dataFiles: optional(number()),
  /** How long each part of its downtime took. The estimates for the next replicas use these. */
  stopSeconds: optional(number()),
  syncSeconds: optional(number()),
  startSeconds: optional(number()),
  /** The node that it came back on. */
  node: optional(string()),
  /** The PVs that get a PVC with a new name in its turn. A watchdog is allowed to patch them. */
  renamedVolumes: optional(array(name)),
  /** By PVC name. */
  swaps: z.record(name, swap),
});

const template = object({
  /** `replacing`: the StatefulSet `oldUid` is being deleted and created again from `manifest`. */
  stage: z.enum(['replacing', 'done']),
  oldUid: string(),
  manifest: typed<StatefulSet>(manifest),
  /** What the old StatefulSet had, to check and restore once the new one is there. `pods` maps names to UIDs. */
  before: optional(
    object({
      at: number(),
      revision: optional(string()),
      pods: z.record(string(), string()),
      ownedClaims: array(string()),
    }),
  ),
  absentSeconds: optional(number()),
});

/** The pod template's placement and the update strategy, as they were before `--pin`. */
export const pinSchema = object({
  stage: z.enum(['pinned', 'unpinned', 'done']),
  updateStrategy: optional(typed<StatefulSet['spec']['updateStrategy']>(object({}))),
  placement: typed<PodPlacement>(object({})),
});

/** Set before the operator is paused. */
const pause = object({
  owner: flag,
  deployment: optional(string()),
  /** What the pods depend on the operator for, if anything. It is only for display. */
  neededFor: optional(z.enum(['start', 'failover'])),
  /** The id of the operation whose only remaining work is to unpause the operator. */
  waitingIn: optional(string()),
  /**
   * Set before the operator is unpaused: the UIDs, by name, of the StatefulSets that we then watch in case it deletes
   * them.
   */
  watched: optional(z.record(name, string())),
});

/** Shared by the operations that one command began on many StatefulSets, even if the command had to be repeated. */
const batch = object({
  id: string(),
  startedAt: string(),
  /** For a relative size: each `namespace/name` that is to grow, so that we can tell whether the batch is complete. */
  members: optional(array(string())),
  /** Repeating the command starts a new batch, and doesn't continue this one. */
  givenUp: flag,
});

const operation = object({
  id: string().check(z.regex(/^[a-z0-9]{1,16}$/)),
  startedAt: string(),
  finishedAt: optional(string()),
  /** `user@host`. */
  startedBy: string(),
  /**
   * `prepared` and `waiting` ended on purpose, with every replica left serving. The last four are closed:
   * `failed` means that the cluster refused permanently, and resuming could not help.
   */
  state: z.enum(['running', 'prepared', 'waiting', 'done', 'failed', 'undone', 'abandoned']),
  /** It was asked to prepare, or was left prepared. */
  prepares: flag,
  /** It was closed with nothing changed, so `rollback` skips it. */
  traceless: flag,
  /** It had failed, or was unfinished, when it was rolled back. The next `rollback` skips it. */
  hadFailed: flag,
  batch: optional(batch),
  /**
   * The latest command's change window. It is displayed, and `resume` asks before starting early. No run waits for it.
   */
  window: optional(windowSchema),
  /** `rollback` has begun to undo it. From then on, `resume` continues the rollback. */
  undoing: optional(object({ discardWrites: boolean(), size: optional(quantity) })),
  /** `abandon` has begun. From then on, `resume` continues to abandon it. */
  abandoning: flag,
  /** It was begun in format 1, whose movers could write to a volume before the journal named it. */
  fromFormat1: flag,
  goal: typed<Goal>(
    object({
      command,
      strategy: z.enum(['copy', 'snapshot', 'rebuild']),
      ordinals: optional(array(ordinal)),
      volumes: optional(array(object({}))),
      set: optional(setFields),
      renames,
    }),
  ),
  settings:
    typed<
      Omit<
        Settings,
        | 'prepare'
        | 'startAt'
        | 'deadline'
        | 'maxDowntimeSeconds'
        | 'isReviewed'
        | 'gate'
        | 'switchover'
        | 'leaderCommand'
        | 'appFile'
      >
    >(settings),
  /** Commands are never run from the journal: `resume` must be given these again. */
  needs: array(z.enum(['gate', 'switchover', 'leader-command', 'app-file'])),
  plan: typed<Plan>(planSchema),
  /** By pod name. */
  replicas: z.record(workload, replica),
  template: optional(template),
  pin: optional(pinSchema),
  /** A rename has begun to stop the pods, and has not yet let them start under either name. */
  isRebinding: flag,
  /** The outage of a rename. `stoppedAt` is removed once the pods are Ready again. */
  outage: optional(object({ stoppedAt: optional(number()), seconds: number() })),
  /** Set before the StatefulSet gets the update strategy OnDelete, for a new pod template. */
  onDelete: flag,
  paused: optional(pause),
  /** The `--pause-deployment` that it began with. It is never acted on: `resume` must be given it again. */
  toPause: optional(string()),
  /** Set once all the VolumeSnapshots for `--snapshot-first` are ready. */
  backups: optional(array(object({ snapshot: name, claim: name, size: string(), keptAt: optional(string()) }))),
  /**
   * Each is set before the first node is protected from autoscalers, or cordoned. Annotations on the nodes say which
   * ones.
   */
  guards: flag,
  cordons: flag,
  /**
   * By StorageClass: its volumes turned out to grow only at a restart or while detached, and the user allowed restarts.
   */
  growth: optional(z.record(string(), z.enum(['restart', 'detached']))),
});

export const journalSchema = object({
  version: number(),
  namespace: name,
  name: workload,
  /** Counts the processes that have held the lock. */
  epoch: ordinal,
  /** The StatefulSet as it was when the latest operation began. */
  savedManifest: optional(typed<StatefulSet>(manifest)),
  /** The unfinished operation. */
  operation: optional(operation),
  /** An unfinished operation, set aside while an emergency resize runs. */
  parked: optional(operation),
  /** Closed operations, latest last. */
  history: array(operation),
});
