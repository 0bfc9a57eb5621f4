import { isAutomatic, NONE } from '../../../model/app-names.ts';
import type { UnusableProfile } from '../../../model/cluster-state.ts';
import { mayStopPods } from '../../../model/plan.ts';
import { isReady } from '../../../model/pods.ts';
import type { Check, CheckInput } from './check.ts';
import { knownApplicationIn } from './gates.ts';
import { memberCountOf } from './group.ts';
import { podsToStop } from './subject.ts';

// What tells the run that a replica has caught up: a profile, a gate, or only its readiness probe.

const GIVE_GATE = 'give a --gate COMMAND that exits 0 only when $STS_POD has caught up.';

function explain(unusable: UnusableProfile): { why: string; fix: string } {
  switch (unusable.because) {
    case 'no-exec':
      return {
        why: "you aren't allowed to exec into the pods",
        fix: `Ask for the ClusterRole sts-storage-exec in this namespace, or ${GIVE_GATE}`,
      };
    case 'none-ready':
      return { why: 'no pod is Ready', fix: 'To use a profile once the pods are Ready, name it with --app.' };
    case 'no-answer':
      return {
        why: `the profile ${unusable.profile} got no answer from ${unusable.member?.name} (${unusable.member?.silence})`,
        fix: `Adapt the profile and pass it with --app-file, or ${GIVE_GATE}`,
      };
  }
}

/** Why readiness isn't enough for this application, if we know that it isn't, and no profile is used. */
function shortfallOf({ snapshot }: CheckInput): { message: string; fix: string } | undefined {
  const { unusable, profile } = snapshot.application ?? {};
  if (profile) return undefined;
  const known = knownApplicationIn(snapshot.set.spec.template.spec, snapshot.address);
  if (known)
    return {
      message: `A replica of ${known.name} is Ready before it has caught up, and there is no profile for it.`,
      fix: known.fix,
    };
  if (!unusable) return undefined;
  const { why, fix } = explain(unusable);
  return {
    message: `A replica of this database can be Ready before it has caught up, and the database can't be asked: ${why}.`,
    fix,
  };
}

/** Whether the plan may stop one of several members. */
const stopsOneOfMany = (subject: CheckInput): boolean =>
  subject.snapshot.application !== undefined &&
  mayStopPods(subject.plan, subject.settings) &&
  memberCountOf(subject) > 1;

export const appChosen: Check = {
  id: 'app-chosen',
  judge({ snapshot, plan, settings }) {
    const { profile } = snapshot.application ?? {};
    if (!profile || !isAutomatic(settings) || !mayStopPods(plan, settings)) return [];
    const message = `The profile ${profile.name} knows this image, and checks the database's health with commands in its pods.`;
    return [{ severity: 'info', message, fix: 'To turn that off, add --app none.' }];
  },
};

export const readyNotEnough: Check = {
  id: 'ready-not-enough',
  judge(subject) {
    const shortfall = stopsOneOfMany(subject) && isAutomatic(subject.settings) ? shortfallOf(subject) : undefined;
    if (!shortfall) return [];
    if (subject.settings.gate !== undefined)
      return [{ severity: 'info', message: `${shortfall.message} The run relies on --gate.`, fix: '' }];
    // Restarting only replicas that are already down takes nothing away from the database.
    const stopped = podsToStop(subject);
    const members = stopped.length > 0 ? stopped : subject.replicas.map(({ pod }) => pod);
    return [{ ...shortfall, severity: members.some(isReady) ? 'error' : 'warning' }];
  },
};

export const appSuggested: Check = {
  id: 'app-suggested',
  judge(subject) {
    const { app, gate } = subject.settings;
    if (app !== NONE || gate !== undefined || !stopsOneOfMany(subject)) return [];
    if (!subject.snapshot.application?.recognised && !shortfallOf(subject)) return [];
    const message =
      'With --app none, only readiness is checked, and a replica of this database can be Ready before it has caught up.';
    return [{ severity: 'warning', message, fix: '' }];
  },
};

export const readinessOnly: Check = {
  id: 'readiness-only',
  judge(subject) {
    const { profile, recognised } = subject.snapshot.application ?? {};
    if (!stopsOneOfMany(subject) || subject.settings.gate !== undefined) return [];
    if (profile || shortfallOf(subject) || (recognised && subject.settings.app === NONE)) return [];
    return [{ severity: 'info', message: 'Only readiness is checked between replicas; see --gate.', fix: '' }];
  },
};
