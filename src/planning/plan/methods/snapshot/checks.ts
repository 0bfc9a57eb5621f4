import { named, namesOf, volumeBehind } from '../../../../model/cluster-state.ts';
import { quirksOf } from '../../../../model/drivers.ts';
import type { Finding } from '../../../../model/finding.ts';
import type { BackupPlan, ReplicaPlan, VolumePlan } from '../../../../model/plan.ts';
import { isInUseOn } from '../../../../model/storage.ts';
import { suggest } from '../../../../model/suggest.ts';
import { listOf } from '../../../../model/wording.ts';
import type { CheckInput } from '../../checks/check.ts';
import { whyNoMoveBySnapshot, whyNoSnapshot, isLarger, type SnapshotObstacle } from './plan.ts';

type Moved = VolumePlan & { action: 'snapshot'; replica: ReplicaPlan };

const BY_COPY = 'Use the default --strategy copy, with --allow-copy for resize, relocate or evacuate.';
const claimsOf = (volumes: BackupPlan[]): string => listOf(volumes.map(({ claim }) => claim).sort());

function refusals<T extends BackupPlan>(
  volumes: T[],
  judge: (volume: T) => SnapshotObstacle | undefined,
  words: [string, string],
): Finding[] {
  const [cannot, otherwise] = words;
  const hindered = volumes.flatMap((volume) => [judge(volume) ?? []].flat().map((why) => ({ ...volume, why })));
  return [...Map.groupBy(hindered, ({ why }) => why.text)].map(([text, group]) => {
    const id = group[0]?.why.id ?? 'snapshot-driver';
    const nameOne = id === 'snapshot-class' ? 'Name one with --snapshot-class, or else: ' : '';
    return { id, severity: 'error', message: `${claimsOf(group)} ${cannot}: ${text}.`, fix: nameOne + otherwise };
  });
}

/** Refuses a `--snapshot-class` that no volume would use, instead of silently using the default. */
function unusedClass({ snapshot: { snapshotClasses }, settings }: CheckInput, all: BackupPlan[]): Finding[] {
  const asked = settings.snapshotClass;
  if (!asked || !snapshotClasses || all.some(({ snapshotClass }) => snapshotClass === asked)) return [];
  const driver = named(snapshotClasses, asked)?.driver;
  const message = driver
    ? `VolumeSnapshotClass ${asked} is for the driver ${driver}, which is not the driver of ${claimsOf(all)}.`
    : `There is no VolumeSnapshotClass ${asked}.`;
  const fix = suggest(
    asked,
    namesOf(snapshotClasses).filter((name) => name !== asked),
    'VolumeSnapshotClasses',
  );
  return [{ id: 'snapshot-class', severity: 'error', message, fix }];
}

function cautions({ snapshot: cluster }: CheckInput, moved: Moved[], all: BackupPlan[]): Finding[] {
  const volumeOf = ({ claim }: BackupPlan): ReturnType<typeof volumeBehind> => volumeBehind(cluster, claim);
  const unseen = moved.filter(
    (each) => each.replica.from.node && !isInUseOn(named(cluster.nodes, each.replica.from.node), volumeOf(each)),
  );
  const ungrown = moved.filter((each) => isLarger(each) && !each.grows && volumeOf(each)?.spec.volumeMode !== 'Block');
  const retained = all.filter(
    (each) => named(cluster.snapshotClasses ?? [], each.snapshotClass)?.deletionPolicy === 'Retain',
  );
  const notes = new Set(all.flatMap((each) => quirksOf(volumeOf(each)?.spec.csi?.driver).snapshots ?? []));
  const found: (Finding | false)[] = [
    unseen.length > 0 && {
      id: 'snapshot-unflushed',
      severity: 'error',
      message: `The node doesn't report when it has unmounted ${claimsOf(unseen)}, so a snapshot could miss what the application wrote and never flushed.`,
      fix: 'Use --strategy copy, unless the application flushes its writes when it stops, or the driver flushes them before a snapshot.',
    },
    ungrown.length > 0 && {
      id: 'snapshot-growth',
      severity: 'warning',
      message: `No StorageClass of this driver allows expansion, so only the driver can grow the filesystem of ${claimsOf(ungrown)}, as it restores it. We can't confirm that.`,
      fix: 'Look at df afterwards, or use --strategy copy.',
    },
    retained.length > 0 && {
      id: 'snapshot-retained',
      severity: 'warning',
      message: `VolumeSnapshotClass ${retained[0]?.snapshotClass} has the deletion policy Retain, so the provider keeps each snapshot after we delete it.`,
      fix: 'Delete the VolumeSnapshotContents and their snapshots yourself, or name another --snapshot-class.',
    },
    notes.size > 0 && {
      id: 'snapshot-provider',
      severity: 'info',
      message: [...notes].join(' '),
      fix: moved.length > 0 ? 'A move takes up to four snapshots of each disk.' : '',
    },
  ];
  return found.filter((finding) => finding !== false);
}

export function snapshotFindings(subject: CheckInput): Finding[] {
  const { snapshot: cluster, plan } = subject;
  const { backups = [] } = plan;
  const moved = plan.replicas.flatMap((replica) =>
    replica.volumes.flatMap((volume): Moved[] => (volume.action === 'snapshot' ? [{ ...volume, replica }] : [])),
  );
  const all = [...moved, ...backups];
  // The check of permissions names what is missing.
  if (all.length === 0 || cluster.unreadable.includes('volumesnapshotclasses')) return [];
  const refused = [
    ...refusals(moved, (each) => whyNoMoveBySnapshot(cluster, each.replica, each), ["can't move by snapshot", BY_COPY]),
    ...refusals(backups, (each) => whyNoSnapshot(cluster, each), [
      "can't have a snapshot first",
      'Take a backup another way, and leave out --snapshot-first.',
    ]),
    ...(plan.command === 'rollback' ? [] : unusedClass(subject, all)),
  ];
  return refused.length > 0 ? refused : cautions(subject, moved, all);
}
