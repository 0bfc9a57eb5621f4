import type { MethodPlanner } from '../method.ts';
import { snapshotFindings } from './checks.ts';
import { backupsOf, whyNoMoveBySnapshot, maySnapshot, planBySnapshot } from './plan.ts';

export const snapshotPlanner: MethodPlanner = {
  insteadOfCopy: (cluster, copy, settings) => planBySnapshot(cluster, copy, settings.snapshotClass),
  undo(cluster, done, copy, settings) {
    const again = planBySnapshot(cluster, copy, settings.snapshotClass ?? done.snapshotClass);
    // Only a copy works if the volume must shrink, or the VolumeSnapshotClass has been deleted.
    return whyNoMoveBySnapshot(cluster, {}, again) ? copy : again;
  },
  planFields: (cluster, replicas, settings) => ({
    backups: backupsOf(cluster, replicas, settings),
    maySnapshot: maySnapshot(cluster, replicas, settings.snapshotClass) || undefined,
  }),
  findings: snapshotFindings,
};
