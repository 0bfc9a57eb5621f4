import { FAILURES } from '../../../model/failures.ts';
import type { CheckInfo, Finding } from '../../../model/finding.ts';
import { OWNER_CHECKS } from '../owners/catalog.ts';
import { PLACEMENT_CHECKS } from '../placement/place.ts';
import { UNDO_CHECKS } from '../undo.ts';
import { accessMode } from './access-modes.ts';
import { appAnswer, appForgets, appHealth, appRebuild, appSuggested, dataNotOnPvc, leader } from './application.ts';
import { foreignPod, nodeNotReady, rollout, singleReplica, unreadyReplica } from './availability.ts';
import { budget } from './budgets.ts';
import type { Check, Subject } from './check.ts';
import { backup, claimFinalizer, claimNotBound, claimShared, claimTerminating } from './claims.ts';
import { attributesClass, classMissing, copyMayBeNeedless, immediateBinding } from './classes.ts';
import { mountChangesRoot, ownersLost, stagingName } from './drivers.ts';
import { freeVolumes, onlyDiscardUndoes, volumeOversized } from './hand-made.ts';
import { limitRange, quota } from './limits.ts';
import { MOVER_CHECKS, moverFindings } from './movers.ts';
import { namedClaimLeft } from './named-claims.ts';
import { fsGroup, fsType, lostFound, reclaimPolicy, standInVolume } from './new-volumes.ts';
import { hostPath, mountsLeftBehind, noPersistentVolume } from './node-data.ts';
import { nothingToPrepare } from './pace.ts';
import { updateStrategy, windowsNode } from './platform.ts';
import { nothingLost, readyMeansSynced, rebuildPeers } from './rebuild.ts';
import { classCannotExpand, resizeInProgress, shrink } from './sizes.ts';
import { SNAPSHOT_CHECKS, snapshotFindings } from './snapshots.ts';
import { rebuildUninspected, storageShared, volumeOverlap } from './storage.ts';
import { diskLost, sourceUnreachable } from './unreadable.ts';

/** Run again on `resume` and before each eviction, since what they look at can change during a run. */
const TURN_CHECKS: Check[] = [
  claimTerminating,
  claimFinalizer,
  standInVolume,
  storageShared,
  foreignPod,
  fsGroup,
  fsType,
  lostFound,
];

const CHECKS: Check[] = [
  shrink,
  classCannotExpand,
  resizeInProgress,
  classMissing,
  freeVolumes,
  onlyDiscardUndoes,
  volumeOversized,
  diskLost,
  sourceUnreachable,
  immediateBinding,
  attributesClass,
  accessMode,
  copyMayBeNeedless,
  ownersLost,
  mountChangesRoot,
  stagingName,
  claimNotBound,
  claimShared,
  namedClaimLeft,
  ...TURN_CHECKS,
  reclaimPolicy,
  volumeOverlap,
  hostPath,
  noPersistentVolume,
  mountsLeftBehind,
  quota,
  limitRange,
  windowsNode,
  updateStrategy,
  rollout,
  unreadyReplica,
  nodeNotReady,
  budget,
  appAnswer,
  appHealth,
  dataNotOnPvc,
  appRebuild,
  appForgets,
  appSuggested,
  leader,
  singleReplica,
  rebuildPeers,
  readyMeansSynced,
  nothingLost,
  rebuildUninspected,
  nothingToPrepare,
  backup,
];

/** Raised by the engine, since they need the journal or an answer from the API server. */
const ENGINE_CHECKS: CheckInfo[] = [
  { id: 'permission', summary: 'A verb that the plan needs is not granted.', override: 'accept' },
  {
    id: 'admission',
    summary: 'In a dry run, the API server refused or changed a request that the plan needs.',
    override: 'accept',
  },
  {
    id: 'pod-admission',
    summary: "The API server would refuse the pod that replaces a replica's.",
    override: 'accept',
  },
  {
    id: 'pod-reference',
    summary: "A Secret, ConfigMap or key that a replica needs in order to start doesn't exist.",
    override: 'accept',
  },
  { id: 'next-node', summary: 'No node could take a replica after its stop.', override: 'accept' },
  {
    id: 'pending-pods',
    summary: "A Pending pod would take a replica's room, and no other node could take the replica.",
    override: 'accept',
  },
  {
    id: 'scale-up',
    summary: 'A replica that is added later would get no volume from the new template.',
    override: 'accept',
  },
  {
    id: 'empty-volumes',
    summary: "None of a replica's PVCs has a file, so its data is probably elsewhere.",
    override: 'accept',
  },
  {
    id: 'not-verified',
    summary: "Something couldn't be checked, for lack of a permission or of dry runs.",
    override: 'never',
  },
  { id: 'mover-preempts', summary: "A mover's priority would let it push a replica off its node.", override: 'never' },
  { id: 'journal-corrupt', summary: FAILURES['journal-corrupt'], override: 'never' },
  { id: 'journal-newer', summary: FAILURES['journal-newer'], override: 'never' },
  { id: 'journal-image', summary: 'The journal names another mover image than you would use.', override: 'never' },
  { id: 'journal-overrides', summary: 'The flags that a command inherits from the journal.', override: 'never' },
  { id: 'journal-too-large', summary: "The operation's journal wouldn't fit in a ConfigMap.", override: 'never' },
  { id: 'no-way-back', summary: "A quota or policy wouldn't admit a replica's old PVC again.", override: 'accept' },
  { id: 'runner-namespace', summary: "`--runner-namespace` is missing, or is a StatefulSet's own.", override: 'never' },
  {
    id: 'runner-refused',
    summary: "The API server refused the runner's rights in a dry run, or its orders are too large.",
    override: 'never',
  },
  { id: 'run-under-way', summary: 'A dry run was made while another run holds the lock.', override: 'never' },
  { id: 'no-watchdog', summary: 'Nothing will bring a replica back if this machine drops out.', override: 'never' },
  { id: 'long-run', summary: 'The run will take long enough for `--detach`.', override: 'never' },
  { id: 'stopped', summary: 'What `stop` found, and where the data is.', override: 'never' },
  {
    id: 'before-window',
    summary: 'The change window has not opened, so `resume` asks for the name.',
    override: 'never',
  },
  { id: 'abandons', summary: 'What `abandon` will do.', override: 'never' },
  { id: 'statefulset-gone', summary: FAILURES['statefulset-gone'], override: 'never' },
  { id: 'already-done', summary: 'The same command did this StatefulSet before it stopped.', override: 'never' },
  { id: 'same-aim', summary: 'A relative resize that failed aims at the same size again.', override: 'never' },
  {
    id: 'command-needed',
    summary: 'The operation began with a command or `--app-file`, which must be given again.',
    override: 'accept',
  },
  { id: 'third-volume', summary: FAILURES['third-volume'], override: 'accept' },
  { id: 'volume-spared', summary: "A staging claim's volume may not be ours, and is left.", override: 'never' },
  {
    id: 'volume-not-returned',
    summary: "A hand-made volume that a copy took couldn't be wiped, and is left.",
    override: 'never',
  },
  {
    id: 'last-copy',
    summary: "`cleanup` leaves a kept volume or snapshot whose data isn't known to be in use.",
    override: 'accept',
  },
  { id: 'volume-in-use', summary: '`cleanup` leaves a volume or snapshot that is in use.', override: 'never' },
  { id: 'claim-foreign', summary: "`cleanup` leaves a claim that has only a leftover's name.", override: 'never' },
  { id: 'replica-unhealthy', summary: "`cleanup` leaves an unhealthy replica's volumes.", override: 'never' },
  { id: 'volume-not-deletable', summary: "No driver would delete this volume's disk.", override: 'never' },
  {
    id: 'scaled-to-zero',
    summary: '`cleanup` has no running replica to show that the data is safe elsewhere.',
    override: 'accept',
  },
];

export const CHECK_CATALOG: CheckInfo[] = [
  ...CHECKS,
  ...PLACEMENT_CHECKS,
  ...MOVER_CHECKS,
  ...SNAPSHOT_CHECKS,
  ...OWNER_CHECKS,
  ...UNDO_CHECKS,
  ...ENGINE_CHECKS,
];

const findingsOf = (checks: Check[], subject: Subject): Finding[] =>
  checks.flatMap(({ id, judge }) =>
    judge(subject).map(({ severity = 'error', message, fix }) => ({ id, severity, message, fix })),
  );

export const runChecks = (subject: Subject): Finding[] => [
  ...findingsOf(CHECKS, subject),
  ...moverFindings(subject),
  ...snapshotFindings(subject),
];

export const runTurnChecks = (subject: Subject): Finding[] => findingsOf(TURN_CHECKS, subject);

/** Turns the accepted refusals into warnings, and names the override on those that have one. */
export function withOverrides(findings: Finding[], accepted: string[]): Finding[] {
  return findings.map((finding) => {
    const { id, severity, message, fix } = finding;
    if (severity !== 'error' || CHECK_CATALOG.find((check) => check.id === id)?.override !== 'accept') return finding;
    if (accepted.includes(id)) return { id, severity: 'warning', message: `${message} (accepted)`, fix: '' };
    if (fix.includes(`--accept ${id}`)) return finding;
    const [prose, ...commands] = fix.split('\n');
    const hint = `To go on all the same, add --accept ${id}.`;
    return { ...finding, fix: commands.length > 0 ? `${hint} Otherwise: ${fix}` : `${prose} ${hint}`.trim() };
  });
}
