import { classText } from '../../../model/change-text.ts';
import { lagText } from '../../../model/members.ts';
import type { KeptVolume } from '../../../model/outcome.ts';
import { bytesOf, formatBytes, formatSize } from '../../../model/quantity.ts';
import { nounOf } from '../../../model/workload.ts';
import type { ReplicaState, ReplicaStatus, StatusReport, SetStatus, VolumeStatus } from '../../../status/report.ts';
import { paint, type Tone } from '../colour.ts';
import { findingLines } from '../findings.ts';
import { clean, paragraphs, wrap } from '../text.ts';
import {
  cell,
  columns,
  fits,
  inFocus,
  sizeCell,
  sourceOf,
  usageCell,
  type StatusColumn,
  type Layout,
} from './cells.ts';
import { ownerCell } from './claims.ts';
import { downLines } from './down.ts';
import { operationLines, queuedLines } from './operation.ts';

const STATE_TONES: Record<ReplicaState, Tone> = {
  ready: 'green',
  unready: 'yellow',
  pending: 'red',
  stopping: 'yellow',
  held: 'yellow',
  missing: 'red',
  leftover: 'dim',
  unknown: 'dim',
};

const ACCESS_MODES = new Map([
  ['ReadWriteOnce', 'RWO'],
  ['ReadOnlyMany', 'ROX'],
  ['ReadWriteMany', 'RWX'],
  ['ReadWriteOncePod', 'RWOP'],
]);

interface Row {
  replica: ReplicaStatus;
  volume?: VolumeStatus;
}

export function sizeOf(volume: VolumeStatus | undefined): string {
  if (!volume || volume.phase === 'Unknown') return sizeCell(volume?.requested);
  const { phase, size, requested } = volume;
  if (phase !== 'Bound') return paint('yellow', cell(phase.toLowerCase()));
  return bytesOf(size) < bytesOf(requested)
    ? paint('yellow', `${sizeCell(size)}→${sizeCell(requested)}`)
    : sizeCell(size);
}

const WIDE_COLUMNS: StatusColumn<Row>[] = [
  ['BYTES', ({ volume }) => (volume?.usage ? formatBytes(volume.usage.usedBytes).replace(' ', '') : '-')],
  ['INODES', ({ volume }) => usageCell(volume?.usage?.inodesPercent, 0)],
  ['ACCESS', ({ volume }) => cell(volume?.accessModes?.map((mode) => ACCESS_MODES.get(mode) ?? mode).join(','))],
  ['ATTRIBUTES', ({ volume }) => cell(volume?.attributesClass)],
  ['RECLAIM', ({ volume }) => cell(volume?.reclaimPolicy)],
  ['PV', ({ volume }) => cell(volume?.volume)],
];

/** On a narrow terminal the bar shrinks and the template's name replaces the PVC's, before any name is cut. */
function replicaLines(set: SetStatus, layout: Layout): string[] {
  const { width, detail } = layout;
  const withEachPod = (replica: ReplicaStatus): ReplicaStatus[] =>
    replica.pods?.length ? replica.pods.map((pod) => ({ ...replica, ...pod })) : [replica];
  // A Deployment that is scaled to zero has no pod to show either.
  const hasPods = set.kind === 'StatefulSet' || set.replicas.some(({ state }) => state !== 'leftover');
  const rows = inFocus(set.replicas, layout)
    .flatMap(withEachPod)
    .flatMap((replica): Row[] =>
      replica.volumes.length === 0 ? [{ replica }] : replica.volumes.map((volume) => ({ replica, volume })),
    );
  if (rows.length === 0) return [];
  const claim: StatusColumn<Row> = ['PVC', ({ volume }) => cell(volume?.claim)];
  const template: StatusColumn<Row> = ['TEMPLATE', ({ volume }) => cell(volume?.template)];
  const draw = (storage: StatusColumn<Row> | false, barWidth: number, room: number): string[] =>
    columns<Row>(
      [
        hasPods && [set.kind === 'Deployment' ? 'POD' : 'REPLICA', ({ replica }) => cell(replica.name)],
        hasPods && ['STATE', ({ replica }) => paint(STATE_TONES[replica.state], replica.state)],
        set.replicas.some(({ role }) => role) && ['ROLE', ({ replica }) => cell(replica.role)],
        set.replicas.some(({ lag }) => lag) && ['LAG', ({ replica }) => cell(replica.lag && lagText(replica.lag))],
        hasPods && ['NODE', ({ replica }) => cell(replica.node)],
        hasPods && ['ZONE', ({ replica }) => cell(replica.zone)],
        storage,
        ['CLASS', ({ volume }) => cell(volume?.storageClass)],
        ['SIZE', ({ volume }) => sizeOf(volume)],
        rows.some(({ volume }) => volume?.usage) && [
          'USED',
          ({ volume }) => usageCell(volume?.usage?.percent, barWidth),
        ],
        ...(detail === 'wide' ? WIDE_COLUMNS : []),
      ],
      rows,
      room,
    );
  for (const barWidth of [10, 5]) {
    const lines = draw(claim, barWidth, Infinity);
    if (detail === 'wide' || fits(lines, width)) return lines;
  }
  return draw(hasPods ? set.templates.length + (set.namedClaims?.length ?? 0) > 1 && template : claim, 5, width);
}

function heading(report: StatusReport, set: SetStatus, width: number): string[] {
  const ready = set.ready === undefined ? `${set.desired} wanted` : `${set.ready} of ${set.desired} ready`;
  const [claim] = report.claims ?? [];
  const isClaim = set.kind === 'PersistentVolumeClaim';
  const present = isClaim ? claim && `owner: ${ownerCell(claim)}` : ready;
  const state = set.exists ? present : paint('red', `${nounOf(set.name)} gone`);
  const title = [paint('bold', clean(`${set.namespace}/${set.name}`)), state, sourceOf(report)]
    .filter(Boolean)
    .join('  ');
  if (isClaim) return wrap(title, width);
  const templates = set.templates.map(({ name, size, storageClass, attributesClass }) =>
    clean(
      `template ${name}: ${[size && formatSize(size), classText(storageClass), attributesClass].filter(Boolean).join(', ')}`,
    ),
  );
  const byName = (set.namedClaims ?? []).map((each) =>
    clean(`volume ${each.name}: PVC ${each.claim}${set.kind === 'StatefulSet' ? ', mounted by name' : ''}`),
  );
  const none =
    set.exists && templates.length + byName.length === 0
      ? [set.kind === 'Deployment' ? 'It mounts no PVC.' : 'It has no volumeClaimTemplates.']
      : [];
  return [title, ...templates, ...byName, ...none].flatMap((line) => wrap(line, width));
}

const keptLines = ({ kept }: SetStatus, { width, detail, focus }: Layout): string[] =>
  kept.length === 0 || focus
    ? []
    : columns<KeptVolume>(
        [
          ['KEPT PV', ({ volume }) => cell(volume)],
          ['PVC', ({ claim }) => cell(claim)],
          ['CLASS', ({ storageClass }) => cell(storageClass)],
          ['SIZE', ({ size }) => sizeCell(size)],
          ['SINCE', ({ keptAt }) => cell(detail === 'wide' ? keptAt : keptAt?.slice(0, 10))],
        ],
        kept,
        detail === 'wide' ? Infinity : width,
      );

const snapshotLines = ({ snapshots }: SetStatus, { width, detail, focus }: Layout): string[] =>
  snapshots.length === 0 || focus
    ? []
    : columns<SetStatus['snapshots'][number]>(
        [
          ['KEPT SNAPSHOT', ({ snapshot }) => cell(snapshot)],
          ['PVC', ({ claim }) => cell(claim)],
          ['SIZE', ({ size, ready }) => (ready ? sizeCell(size) : paint('yellow', 'not ready'))],
          ['TAKEN', ({ keptAt }) => cell(detail === 'wide' ? keptAt : keptAt?.slice(0, 10))],
        ],
        snapshots,
        detail === 'wide' ? Infinity : width,
      );

export function detailLines(report: StatusReport, set: SetStatus, layout: Layout): string[] {
  const findings = [...set.findings, ...report.findings];
  return paragraphs(
    downLines(report, set.down ?? [], layout.width),
    heading(report, set, layout.width),
    replicaLines(set, layout),
    operationLines(set.operation ?? set.parked, layout),
    queuedLines(set, layout),
    keptLines(set, layout),
    snapshotLines(set, layout),
    findings.length === 0 ? [`${paint('green', '✔')} Nothing needs attention.`] : findingLines(findings, layout.width),
  );
}
