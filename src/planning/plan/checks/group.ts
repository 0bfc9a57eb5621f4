import { NONE } from '../../../model/app-names.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import type { GroupMember, Sibling } from '../../../model/group.ts';
import { mayStopPods } from '../../../model/plan.ts';
import { isReady, whyNotReady } from '../../../model/pods.ts';
import { ordinalsOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { isSelectedBy } from '../group.ts';
import type { Check, CheckInput } from './check.ts';
import { podsToStop } from './subject.ts';

export const siblingsIn = ({ snapshot }: CheckInput): Sibling[] => snapshot.application?.siblings ?? [];

export const otherMembersIn = (subject: CheckInput): GroupMember[] =>
  siblingsIn(subject).flatMap(({ members }) => members);

export const memberCountOf = (subject: CheckInput): number =>
  ordinalsOf(subject.snapshot.set).length + otherMembersIn(subject).length;

/** The way out of a refusal that a wrong group may have caused, as a sentence that follows another. */
export const wrongGroupHint = (subject: CheckInput): string =>
  siblingsIn(subject).some(({ link }) => link.by !== 'flag')
    ? ' If these StatefulSets are not one database, add --group none, or --group SELECTOR to name those that are.'
    : '';

export const group: Check = {
  id: 'group',
  judge(subject) {
    const { snapshot, plan, settings } = subject;
    if (!snapshot.application || !mayStopPods(plan, settings)) return [];
    const siblings = siblingsIn(subject);
    const selector = settings.group === NONE ? undefined : settings.group;
    const fix = 'Give labels that all StatefulSets of the database have, or that all their pods have.';
    if (selector !== undefined && !isSelectedBy(selector, snapshot.set))
      return [{ message: `--group ${selector} doesn't match ${plan.name} itself.`, fix }];
    if (selector !== undefined && siblings.length === 0)
      return [{ severity: 'warning', message: `--group ${selector} matches no other StatefulSet with replicas.`, fix }];
    if (siblings.length === 0) return [];
    const names = [plan.name, ...siblings.map(({ name }) => name)].sort((a, b) => a.localeCompare(b));
    const shared = listOf([...new Set(siblings.map(({ link }) => link.what))].sort());
    const message = `${listOf(names)} count as one database, because they share ${shared}. Only one of its ${memberCountOf(subject)} pods is stopped at a time.`;
    return [{ severity: 'info', message, fix: wrongGroupHint(subject).trim() }];
  },
};

export const unreadyMember: Check = {
  id: 'unready-member',
  judge(subject) {
    if (!podsToStop(subject).some(isReady) || subject.settings.prepare) return [];
    const { address, application } = subject.snapshot;
    return otherMembersIn(subject)
      .filter(({ name, pod }) => !isReady(pod) && !application?.restartedEarlier?.includes(name))
      .map(({ name, set, pod }) => ({
        message: `${name} isn't Ready (${whyNotReady(pod)}). It is in the same database as ${subject.plan.name}, so no Ready replica may stop.`,
        fix: `Fix that pod first.${wrongGroupHint(subject)} To see what is wrong:\n${pluginCommand(address, 'status', set)}`,
      }));
  },
};
