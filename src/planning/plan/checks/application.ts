import { posix } from 'node:path';
import { isAutomatic } from '../../../model/app-names.ts';
import { clusterFaultOf, whyMustNotStop, willHandOver, type Leadership } from '../../../model/members.ts';
import { rebuilds } from '../../../model/plan.ts';
import { isReady, outlivesPod } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import { containerFor } from '../../../model/profile.ts';
import type { Check, CheckInput } from './check.ts';
import { memberCountOf, otherMembersIn, wrongGroupHint } from './group.ts';
import { podsToStop } from './subject.ts';

/** Empty for a plan that stops no pod. */
const stateIn = (subject: CheckInput): Partial<NonNullable<CheckInput['snapshot']['application']>> =>
  (podsToStop(subject).length > 0 && subject.snapshot.application) || {};

/** The user may not have asked for this profile or this group, so a refusal says how to do without them. */
const waysOut = (subject: CheckInput): string =>
  wrongGroupHint(subject) + (isAutomatic(subject.settings) ? ' To run without the profile, add --app none.' : '');

export const appAnswer: Check = {
  id: 'app-answer',
  judge(subject) {
    const { profile, members = [] } = stateIn(subject);
    const mute = members.find(({ silence }) => silence !== undefined);
    if (!profile || !mute) return [];
    const fix =
      'Check that it is the right profile. If the image keeps its client or credentials elsewhere, write your own profile and pass it with --app-file.';
    return [
      {
        message: `The profile ${profile.name} got no answer from ${mute.name}: ${mute.silence}`,
        fix: fix + waysOut(subject),
      },
    ];
  },
};

export const appHealth: Check = {
  id: 'app-health',
  judge(subject) {
    const { profile, members = [], restartedEarlier } = stateIn(subject);
    if (!profile || members.some(({ silence }) => silence !== undefined)) return [];
    const stopped = members.filter(({ name }) =>
      subject.plan.replicas.some((each) => each.name === name && each.restart),
    );
    const fault = clusterFaultOf(members) ?? stopped.map((member) => whyMustNotStop(member, 'restart')).find(Boolean);
    // Only a warning if a replica is down: it is restarted first, which may make the database healthy again.
    const restartsDown =
      subject.plan.replicas.some(({ state, restart }) => state === 'down' && restart) ||
      otherMembersIn(subject).some(({ name, pod }) => !isReady(pod) && restartedEarlier?.includes(name));
    const severity = restartsDown ? 'warning' : 'error';
    return fault
      ? [
          {
            severity,
            message: `${fault}.`,
            fix: `Fix the database first. No Ready replica is stopped until it is healthy.${waysOut(subject)}`,
          },
        ]
      : [];
  },
};

export const appRebuild: Check = {
  id: 'app-rebuild',
  judge(subject) {
    const { members = [], leadership } = stateIn(subject);
    const emptied = members.filter(({ name }) =>
      subject.plan.replicas.some((each) => each.name === name && rebuilds(each)),
    );
    const fix = `Use the default --strategy copy.${waysOut(subject)}`;
    const objections = emptied
      .filter(({ isStoppable }) => isStoppable)
      .flatMap((member) => whyMustNotStop(member, 'rebuild') ?? []);
    const kept = emptied.find(({ name, isLeader }) => isLeader && !willHandOver(leadership, name));
    const messages = [
      ...objections,
      ...(kept
        ? [
            `${kept.name} is the leader and can't hand over that role, so it would have no replica to get its data back from`,
          ]
        : []),
    ];
    return messages.map((message) => ({ message: `${message}.`, fix }));
  },
};

export const appForgets: Check = {
  id: 'app-forgets',
  judge(subject) {
    if (stateIn(subject).profile?.forget === undefined || !subject.plan.replicas.some(rebuilds)) return [];
    const message =
      "The rebuild removes each replica from the database's membership, so its old PV can't be used again. A rollback copies the current data back, and can't use --discard-writes.";
    return [{ severity: 'warning', message, fix: '' }];
  },
};

function shardLeaders(subject: CheckInput, leadership: Leadership): ReturnType<Check['judge']> {
  const stopped = podsToStop(subject).map(({ metadata }) => metadata.name);
  const leaders = (leadership.names ?? []).filter((name) => stopped.includes(name));
  const moved = leaders.filter((name) => willHandOver(leadership, name));
  const kept = leaders.filter((name) => !moved.includes(name));
  const switchover = `Each shard's leader goes after the other replicas, once a switchover has moved its role: ${listOf(moved)}.`;
  const pause = `Nothing takes over from ${listOf(kept)}. A shard is unavailable while its leader is down.`;
  return [
    ...(moved.length > 0 ? [{ severity: 'info' as const, message: switchover, fix: '' }] : []),
    ...(kept.length > 0 ? [{ severity: 'warning' as const, message: pause, fix: '' }] : []),
  ];
}

export const leader: Check = {
  id: 'leader',
  judge(subject) {
    const { leadership, profile, members = [] } = stateIn(subject);
    const { names, said, handsOver } = leadership ?? {};
    if (leadership?.shards) return shardLeaders(subject, leadership);
    if (!names || (profile && clusterFaultOf(members) && names.length !== 1)) return [];
    const [name] = names;
    if (names.length !== 1)
      return [
        { message: `${said}.`, fix: 'There must be exactly one leader. Check that the application has a leader.' },
      ];
    if (handsOver && memberCountOf(subject) === 1) {
      return [{ message: `${name} has no other replica to hand over to.`, fix: 'Leave out --switchover.' }];
    }
    // The check single-replica says what happens to a server that is alone.
    if (memberCountOf(subject) === 1 || !podsToStop(subject).some(({ metadata }) => metadata.name === name)) return [];
    if (!handsOver && members.some((member) => member.name === name && member.peersElect)) {
      const message = `${name} is the leader, and goes last. When it stops, the others elect a new leader.`;
      return [{ severity: 'info', message, fix: '' }];
    }
    if (profile && !handsOver) {
      return [
        {
          severity: 'warning',
          message: `${name} is the leader, and goes last. Nothing takes over, so writes pause while it is down.`,
          fix: '',
        },
      ];
    }
    const how = handsOver
      ? `once ${subject.settings.switchover === undefined ? 'a switchover' : '--switchover'} has moved its role`
      : 'without handing over';
    return [{ severity: 'info', message: `${name} is the leader now. The leader goes last, ${how}.`, fix: '' }];
  },
};

export const dataNotOnPvc: Check = {
  id: 'data-not-on-pvc',
  judge(subject) {
    const { profile, members = [] } = stateIn(subject);
    return podsToStop(subject).flatMap(({ metadata: { name }, spec }) => {
      const directory = members.find((member) => member.name === name)?.dataDirectory;
      if (!profile || !directory) return [];
      const [mount] = (spec.containers.find((each) => each.name === containerFor(profile, spec))?.volumeMounts ?? [])
        .filter(({ mountPath }) => posix.join(directory, '/').startsWith(posix.join('/', mountPath, '/')))
        .sort((a, b) => b.mountPath.length - a.mountPath.length);
      if (spec.volumes?.some((volume) => volume.name === mount?.name && outlivesPod(volume))) return [];
      return {
        message: `${name} keeps its data in ${directory}, which is on no PVC. Stopping the pod would lose it, and no rollback brings it back.`,
        fix: 'Back the data up now, and then mount the PVC at that path.',
      };
    });
  },
};
