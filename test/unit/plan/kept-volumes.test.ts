import { describe, expect, test } from 'vitest';
import { settingsFrom } from '../../../src/journal/settings.ts';
import { planCleanup } from '../../../src/planning/plan/cleanup.ts';
import { planUndo } from '../../../src/planning/plan/undo.ts';
import { verdicts } from '../owners/given.ts';
import { volume } from '../placement/cluster.ts';
import { healthy, judge } from './snapshot.ts';

const NOW = Date.parse('2026-03-10T00:00:00Z');
const DAY = 86_400;

function kept(ordinal, keptAt = '2026-03-09T00:00:00Z') {
  const claim = `data-db-${ordinal}`;
  const { spec } = volume(claim, 'zone-a');
  spec.csi.volumeHandle = `old-${ordinal}`;
  const annotations = {
    'pv.kubernetes.io/provisioned-by': spec.csi.driver,
    'sts-storage/owner': 'prod/db',
    'sts-storage/claim': claim,
    'sts-storage/kept-at': keptAt,
    'sts-storage/successor': `pv-${claim}/uid`,
  };
  return {
    metadata: { name: `old-${ordinal}`, labels: { 'sts-storage/kept': 'prod' }, annotations },
    spec: { ...spec, persistentVolumeReclaimPolicy: 'Retain' },
    status: { phase: 'Released' },
  };
}

describe('cleanup', () => {
  function plan(volumes, wish = {}) {
    const holdings = healthy();
    for (const { metadata } of holdings.volumes) metadata.uid = 'uid';
    holdings.volumes.push(...volumes);
    const planned = planCleanup({ ...holdings, successions: {} }, { leftovers: false, ...wish }, NOW);
    return [planned.disposals.map((each) => each.volume.metadata.name), verdicts(planned)];
  }

  test('--older-than takes only what has been kept that long, and nothing of unknown age', () => {
    const volumes = [kept(0, '2026-03-03T00:00:00Z'), kept(1, '2026-03-03T00:00:01Z'), kept(2, 'last week')];
    expect(plan(volumes, { olderThanSeconds: 7 * DAY })).toEqual([['old-0'], []]);
    expect(plan(volumes)).toEqual([['old-0', 'old-1', 'old-2'], []]);
  });

  test('a volume that no provisioner made stays, and refuses the command if it is the only one', () => {
    const byHand = kept(0);
    delete byHand.metadata.annotations['pv.kubernetes.io/provisioned-by'];
    expect(plan([byHand])).toEqual([[], ['error volume-not-deletable']]);
    expect(plan([byHand, kept(1)])).toEqual([['old-1'], ['warning volume-not-deletable']]);
  });

  test.each([
    ['has no successor', undefined],
    ['has one that was made again under its name', 'pv-data-db-0/earlier'],
    ["has one that is another replica's", 'pv-data-db-1/uid'],
    ['was a leftover, before its claim was made anew', 'leftover'],
    ['is its own successor', 'old-0/undefined'],
  ])('a volume that %s may be the last copy', (_, successor) => {
    const old = kept(0);
    old.metadata.annotations['sts-storage/successor'] = successor;
    expect(plan([old])).toEqual([[], ['error last-copy']]);
    expect(plan([old], { accept: ['last-copy'] })).toEqual([['old-0'], ['warning last-copy']]);
  });

  test.each([
    ['2026-03-08T23:00:00Z', []],
    ['2026-03-09T12:00:00Z', ['error last-copy']],
  ])('with no mark, the successor that the journal names was made at %s', (creationTimestamp, expected) => {
    const [holdings, old] = [healthy(), kept(0)];
    delete old.metadata.annotations['sts-storage/successor'];
    holdings.volumes[0].metadata.creationTimestamp = creationTimestamp;
    holdings.volumes.push(old);
    const successions = { 'old-0': 'pv-data-db-0' };
    expect(verdicts(planCleanup({ ...holdings, successions }, { leftovers: false }, NOW))).toEqual(expected);
  });

  test("another StatefulSet's kept volume is not listed", () => {
    const foreign = kept(0);
    foreign.metadata.annotations['sts-storage/owner'] = 'prod/logs';
    expect(plan([foreign])).toEqual([[], []]);
  });
});

describe('rollback --discard-writes', () => {
  function undo(spoil) {
    const { plan } = judge(healthy(['10Gi']), { storageClass: 'fast' });
    const [snapshot, old] = [healthy(['10Gi']), kept(0)];
    snapshot.claims[0].spec.storageClassName = 'fast';
    spoil(old);
    snapshot.volumes.push(old);
    const changes = { undoes: {}, plan, committed: ['db-0'], oldVolumes: new Map([['data-db-0', 'old-0']]) };
    return planUndo(snapshot, changes, { command: 'rollback', discardWrites: true }, settingsFrom({}));
  }

  test('returns to the kept volume, with a warning', () => {
    const planned = undo(() => {});
    expect(planned.plan.replicas[0].volumes[0]).toMatchObject({ action: 'revert', volume: 'old-0' });
    expect(verdicts(planned)).toEqual(['warning writes-discarded']);
  });

  test.each([
    ['is gone', ({ metadata }) => (metadata.name = 'other')],
    ['is being deleted', ({ metadata }) => (metadata.deletionTimestamp = 'now')],
    ['is no longer retained', ({ spec }) => (spec.persistentVolumeReclaimPolicy = 'Delete')],
    ['serves another claim', ({ spec }) => (spec.claimRef.name = 'restore')],
    ["is another StatefulSet's", ({ metadata }) => (metadata.annotations['sts-storage/owner'] = 'prod/logs')],
  ])('is refused when that volume %s', (_, spoil) => {
    expect(verdicts(undo(spoil))).toEqual(['error old-volume-gone']);
  });
});
