import { isAcceptable, type AcceptableId } from '../../../model/checks.ts';
import type { Finding } from '../../../model/finding.ts';
import { METHOD_PLANNERS } from '../methods/all.ts';
import { accessMode } from './access-modes.ts';
import { appAnswer, appForgets, appHealth, appRebuild, dataNotOnPvc, leader } from './application.ts';
import { foreignPod, nodeNotReady, rollout, singleReplica, unreadyReplica } from './availability.ts';
import { budget } from './budgets.ts';
import type { Check, CheckInput } from './check.ts';
import { backup, claimFinalizer, claimNotBound, claimShared, claimTerminating } from './claims.ts';
import { attributesClass, classMissing, copyMayBeNeedless, immediateBinding } from './classes.ts';
import { mountChangesRoot, ownersLost, stagingName } from './drivers.ts';
import { group, unreadyMember } from './group.ts';
import { limitRange, quota } from './limits.ts';
import { moverFindings } from './movers.ts';
import { namedClaimLeft } from './named-claims.ts';
import { fsGroup, fsType, lostFound, reclaimPolicy, standInVolume } from './new-volumes.ts';
import { hostPath, mountsLeftBehind, noPersistentVolume } from './node-data.ts';
import { nothingToPrepare } from './pace.ts';
import { updateStrategy, windowsNode } from './platform.ts';
import { appChosen, appSuggested, readinessOnly, readyNotEnough } from './readiness.ts';
import { readyMeansSynced, rebuildPeers } from './rebuild.ts';
import { SET_CHANGE_CHECKS } from './set-change.ts';
import { classCannotExpand, resizeInProgress, shrink } from './sizes.ts';
import { freeVolumes, onlyDiscardUndoes, volumeOversized } from './static-volumes.ts';
import { rebuildUninspected, storageShared, volumeOverlap } from './storage.ts';
import { diskLost, sourceUnreachable } from './unreadable.ts';
import { WORKLOAD_CHECKS } from './workloads.ts';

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
  ...WORKLOAD_CHECKS,
  ...SET_CHANGE_CHECKS,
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
  group,
  unreadyMember,
  nodeNotReady,
  budget,
  appChosen,
  readyNotEnough,
  readinessOnly,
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
  rebuildUninspected,
  nothingToPrepare,
  backup,
];

const findingsOf = (checks: Check[], subject: CheckInput): Finding[] =>
  checks.flatMap(({ id, judge }) =>
    judge(subject).map(({ severity = 'error', message, fix }) => ({ id, severity, message, fix })),
  );

export const runChecks = (subject: CheckInput): Finding[] => [
  ...findingsOf(CHECKS, subject),
  ...moverFindings(subject),
  ...Object.values(METHOD_PLANNERS).flatMap((method) => method.findings(subject)),
];

export const runTurnChecks = (subject: CheckInput): Finding[] => findingsOf(TURN_CHECKS, subject);

/** Turns errors named by `--accept` into warnings. Other errors that could be accepted get that flag added to their fix. */
export function withOverrides(findings: Finding[], accepted: AcceptableId[]): Finding[] {
  return findings.map((finding) => {
    const { id, severity, message, fix } = finding;
    if (severity !== 'error' || !isAcceptable(id)) return finding;
    if (accepted.includes(id)) return { id, severity: 'warning', message: `${message} (accepted)`, fix: '' };
    if (finding.explainsAccept) return finding;
    const [prose, ...commands] = fix.split('\n');
    const hint = `To continue anyway, add --accept ${id}.`;
    return { ...finding, fix: commands.length > 0 ? `${hint} Otherwise: ${fix}` : `${prose} ${hint}`.trim() };
  });
}
