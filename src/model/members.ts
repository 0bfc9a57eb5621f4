import { formatDuration } from './duration.ts';
import type { ANSWER_KEYS, Profile } from './profile.ts';
import { formatBytes } from './quantity.ts';
import { count, listOf } from './wording.ts';

/** What a profile's `state` has printed. */
export type Answer = Partial<Record<(typeof ANSWER_KEYS)[number], string>>;

/** What one replica says of itself. */
export interface Member {
  name: string;
  /** Why there is no answer to go by. The rest is then the least favourable. */
  silence?: string;
  role: string;
  isLeader: boolean;
  isHealthy: boolean;
  /** How far it has applied the writes, and how far it knows that the leader is. */
  position?: number;
  target?: number;
  /** The size and the identity of the cluster that it is in. */
  members?: number;
  cluster?: string;
  id?: string;
  note?: string;
  /** In its container, with symbolic links resolved. */
  dataDirectory?: string;
  isStoppable: boolean;
  isEmptiable: boolean;
  canHandOver: boolean;
}

/** What is shown of a member. */
export interface Role {
  role: string;
  lag?: { amount: number; unit: NonNullable<Profile['unit']> };
}

/** Who leads. With no `names`, nobody has to. */
export interface Leadership {
  /** During a failover there is none, or two. */
  names?: string[];
  /** Completes a sentence: what was found. */
  said: string;
  handsOver: boolean;
}

export const silent = (name: string, silence: string): Member => ({
  ...{ name, silence, role: 'unknown' },
  ...{ isLeader: false, isHealthy: false, isStoppable: false, isEmptiable: false, canHandOver: false },
});

const TRUTHS: Record<string, boolean> = { yes: true, true: true, no: false, false: false };
const isTruth = (text: string): boolean => Object.hasOwn(TRUTHS, text);
const isNumber = (text: string): boolean => /^\d{1,20}(\.\d+)?$/.test(text);

const FORMS: Partial<Record<keyof Answer, (text: string) => boolean>> = {
  role: (text) => /^[a-z][-a-z ]{0,23}$/.test(text),
  ...{ leader: isTruth, healthy: isTruth, stoppable: isTruth, emptiable: isTruth, switchover: isTruth },
  ...{ position: isNumber, target: isNumber, members: isNumber },
};

/** An answer that lacks something, or has something that we don't understand, counts as none. */
export function memberOf(name: string, profile: Profile, answer: Answer): Member {
  const needed: (keyof Answer)[] = profile.hasLeader ? ['healthy', 'leader'] : ['healthy'];
  const missing = needed.find((key) => answer[key] === undefined);
  const unclear = (Object.keys(FORMS) as (keyof Answer)[]).find(
    (key) => answer[key] !== undefined && !FORMS[key]?.(answer[key]),
  );
  if (missing ?? unclear) return silent(name, `its answer has no ${missing ? '' : 'clear '}"${missing ?? unclear}"`);
  const holds = (text: string | undefined, otherwise: boolean): boolean =>
    text === undefined ? otherwise : TRUTHS[text] === true;
  const figure = (text?: string): number | undefined => (text === undefined ? undefined : Number(text));
  const isLeader = profile.hasLeader && holds(answer.leader, false);
  return {
    name,
    role: answer.role ?? (isLeader ? 'leader' : profile.hasLeader ? 'follower' : 'member'),
    isLeader,
    isHealthy: holds(answer.healthy, false),
    position: figure(answer.position),
    target: figure(answer.target),
    members: figure(answer.members),
    cluster: answer.cluster,
    id: answer.id,
    note: answer.note,
    dataDirectory: answer.data,
    isStoppable: holds(answer.stoppable, true),
    isEmptiable: holds(answer.emptiable, true),
    canHandOver: profile.switchover !== undefined && holds(answer.switchover, true),
  };
}

export const leaderOf = (members: Member[]): Member | undefined => members.find(({ isLeader }) => isLeader);

/** The position that a member has to reach. Its leader may be in another StatefulSet. */
export const targetOf = (member: Member, members: Member[]): number | undefined =>
  member.isLeader ? undefined : (leaderOf(members)?.position ?? member.target);

export function roleOf(member: Member, members: Member[], { unit = 'entries' }: Profile): Role {
  const [{ role, position }, target] = [member, targetOf(member, members)];
  return {
    role,
    lag: position === undefined || target === undefined ? undefined : { amount: Math.max(0, target - position), unit },
  };
}

export function lagText({ amount, unit }: NonNullable<Role['lag']>): string {
  if (amount === 0) return '0';
  return unit === 'bytes'
    ? formatBytes(amount)
    : unit === 'seconds'
      ? formatDuration(amount)
      : `${amount} ${amount === 1 ? 'entry' : unit}`;
}

export const roleText = ({ role, lag }: Role): string => (lag ? `${role}, lag ${lagText(lag)}` : role);

const because = ({ note }: Member): string => (note ? `: ${note}` : '');

/** What is wrong with the cluster, lag aside. */
export function faultAmong(members: Member[]): string | undefined {
  const mute = members.find(({ silence }) => silence !== undefined);
  if (mute) return `${mute.name} gave no answer: ${mute.silence}`;
  const ill = members.find(({ isHealthy }) => !isHealthy);
  if (ill) return `${ill.name} is not healthy${because(ill)}`;
  const leaders = members.filter(({ isLeader }) => isLeader).map(({ name }) => name);
  if (leaders.length > 1) return `${listOf(leaders)} each say that they lead`;
  const apart = members.find((member) => (member.members ?? Infinity) < members.length);
  if (apart) return `${apart.name} sees ${count(apart.members ?? 0, 'member')} of ${members.length}`;
  const [first] = members;
  const stranger = members.find(({ cluster }) => cluster !== first?.cluster);
  if (stranger) return `${first?.name} and ${stranger.name} are not in the same cluster`;
  const lost = members.find((member) => member.position === undefined && targetOf(member, members) !== undefined);
  return lost && `${lost.name} doesn't say how far it is`;
}

/** What a member has against its own turn. */
export function objectionOf(member: Member, turn: 'restart' | 'rebuild'): string | undefined {
  if (!member.isStoppable) return `${member.name} must not stop now${because(member)}`;
  return turn === 'rebuild' && !member.isEmptiable
    ? `${member.name} has data that its peers lack${because(member)}`
    : undefined;
}

/** Healthy followers with no leader among them follow one elsewhere. */
export function leadershipOf(members: Member[], { hasLeader }: Profile): Leadership {
  const names = members.filter(({ isLeader }) => isLeader).map(({ name }) => name);
  const fault = faultAmong(members);
  return {
    names: !hasLeader || (names.length === 0 && !fault) ? undefined : names,
    said: fault ?? `the leader is ${names[0] ?? 'not among the replicas'}`,
    handsOver: members.length > 1 && (leaderOf(members)?.canHandOver ?? false),
  };
}

export const rolesIn = ({
  profile,
  members,
}: {
  profile?: Profile;
  members: Member[];
}): Record<string, Role> | undefined =>
  profile && Object.fromEntries(members.map((member) => [member.name, roleOf(member, members, profile)]));
