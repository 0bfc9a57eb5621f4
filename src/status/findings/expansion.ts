import { isOnlySlow } from '../../model/driver-errors.ts';
import { formatDuration } from '../../model/duration.ts';
import { expansionOf, SMALLER_SIZE_NOTE, type Expansion } from '../../model/expansion.ts';
import type { Finding } from '../../model/finding.ts';
import { modificationOf, type Modification } from '../../model/modification.ts';
import type { Claim } from '../../model/objects.ts';
import { toQuantity } from '../../model/quantity.ts';
import { capacityOf, requestOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { finding } from '../catalog.ts';
import {
  existingClaimsOf,
  replicasInScale,
  lines,
  verb,
  volumeFlag,
  type RuleContext,
  type FindingRule,
} from './rule.ts';

/** The kubelet grows a filesystem at its next sync, within two minutes; providers mostly answer sooner. */
const STUCK_AFTER_SECONDS = 300;

/** For how long it has been growing. Unknown once its events have expired, which takes an hour. */
function ageOf(subject: RuleContext, claim: Claim): number | undefined {
  const times = [
    ...(claim.status?.conditions ?? []).map(({ lastTransitionTime }) => lastTransitionTime),
    subject.lookup.eventsOf(claim).findLast(({ reason }) => reason === 'ExternalExpanding')?.lastTimestamp,
  ];
  const latest = Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
  return latest > 0 ? (subject.survey.now - latest) / 1000 : undefined;
}

interface Growth extends Expansion {
  template: string;
  claim: Claim;
  age?: number;
}

function judge(subject: RuleContext, [first, ...others]: Growth[]): Finding[] {
  if (!first) return [];
  const { template, claim, state, message, age } = first;
  const names = [first, ...others].map((each) => each.claim.metadata.name);
  const [has, asks] = [toQuantity(capacityOf(claim)), toQuantity(requestOf(claim))];
  const resize = (size: string, ...flags: string[]): string =>
    subject.plugin('resize', '--size', size, ...volumeFlag(subject, template), ...flags);
  const stuck = (severity: 'error' | 'warning', cause: string, ...fix: string[]): Finding[] => {
    const gap = `${listOf(names)} ${verb(names, 'asks', 'ask')} for ${asks} but ${verb(names, 'has', 'have')} ${has}`;
    const since = age !== undefined && age >= STUCK_AFTER_SECONDS ? `, after ${formatDuration(age)}` : '';
    return [finding('expansion-stuck', severity, lines(`${gap}${since}: ${cause}.`, message), ...fix)];
  };

  if (state === 'rejected') {
    return stuck(
      'error',
      'the driver refuses',
      `If that is too large, ask for less, but more than ${has}:`,
      resize('SIZE'),
    );
  }
  if (state === 'needs-detach') {
    const fix = ['Grow it with one replica down at a time:', resize(asks, '--allow-restart')];
    return stuck('warning', 'the disk grows only while detached', ...fix);
  }
  if (state === 'exhausted') {
    return stuck(
      'error',
      'the provider has no quota or space for it',
      `${SMALLER_SIZE_NOTE} Make room at the provider and finish, or copy to another StorageClass:`,
      resize(asks),
      subject.plugin('migrate', '--to-class', 'CLASS', '--size', asks, ...volumeFlag(subject, template)),
    );
  }
  // The resizer updates the conditions' timestamps at each try, so an expansion that keeps failing never looks old.
  const fails = state === 'controller' && message !== undefined && !isOnlySlow(message);
  const isRecent = age !== undefined && age < STUCK_AFTER_SECONDS;
  if (subject.status.operation?.state === 'running' || (isRecent && !fails)) {
    const growing = `${listOf(names)} ${verb(names, 'is', 'are')} growing from ${has} to ${asks}.`;
    return [finding('expansion-running', 'info', lines(growing, state === 'controller' && message))];
  }
  if (state === 'node') {
    const fix = ['Finish it, with a restart only if the driver needs one:', resize(asks, '--allow-restart')];
    return stuck('warning', 'the disk has grown and its filesystem has not', ...fix);
  }
  const events = subject.kubectl('events', '--for', `pvc/${claim.metadata.name}`);
  return state === 'controller'
    ? stuck('warning', 'the provider has not finished', 'See what it says:', events)
    : stuck(
        'warning',
        'no resizer has started on it',
        "Check that the driver's csi-resizer runs, and what it says:",
        events,
      );
}

/** A PVC with no pod finishes growing at its next mount, so only the refusals matter there. */
export const expansions: FindingRule = (subject) => {
  const growths = subject.replicas.flatMap((replica) =>
    existingClaimsOf([replica])
      .filter(({ claim }) => claim.status?.phase === 'Bound' && capacityOf(claim) < requestOf(claim))
      .map(({ template, claim }): Growth => {
        const expansion = expansionOf(claim, subject.lookup.eventsOf(claim));
        return { template, claim, age: ageOf(subject, claim), ...expansion };
      })
      .filter(({ state }) => state !== 'done' && (state !== 'node' || !replica.leftover)),
  );
  const alike = Map.groupBy(growths, ({ template, claim, state }) =>
    [template, state, capacityOf(claim), requestOf(claim)].join(' '),
  );
  return [...alike.values()].flatMap((group) => judge(subject, group));
};

function adviceOn(subject: RuleContext, template: string, claim: Claim, { state, target }: Modification): string[] {
  const events = subject.kubectl('events', '--for', `pvc/${claim.metadata.name}`);
  switch (state) {
    case 'pending':
      return [
        'is pending',
        'Check that the VolumeAttributesClass exists:',
        subject.kubectl('get', 'volumeattributesclass', target),
      ];
    case 'changing':
      return ['has not finished', 'The resizer keeps trying. See what the driver says:', events];
    case 'withdrawn':
      return ['was withdrawn, but may yet happen', 'The resizer keeps trying. See what the driver says:', events];
    case 'infeasible':
      return [
        'is infeasible',
        'Choose a VolumeAttributesClass that the driver accepts:',
        subject.plugin('migrate', '--to-attributes-class', 'CLASS', ...volumeFlag(subject, template)),
      ];
  }
}

export const modifications: FindingRule = (subject) => {
  if (subject.status.operation?.state === 'running') return [];
  const stuck = existingClaimsOf(replicasInScale(subject)).flatMap((volume) => {
    const change = modificationOf(volume.claim);
    return change && (change.state !== 'changing' || change.message) ? { ...volume, change } : [];
  });
  const alike = Map.groupBy(stuck, ({ template, change }) => [template, change.state, change.target].join(' '));
  return [...alike.values()].flatMap((group) => {
    const [first] = group;
    if (!first) return [];
    const { template, claim, change } = first;
    const [cause, ...fix] = adviceOn(subject, template, claim, change);
    const what = `The change of ${listOf(group.map(({ claimName }) => claimName))} to VolumeAttributesClass ${change.target}`;
    return finding('modification-stuck', 'warning', lines(`${what} ${cause}.`, change.message), ...fix);
  });
};
