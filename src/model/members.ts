import { formatDuration } from './duration.ts';
import { UNITS, type ANSWER_KEYS, type Profile } from './profile.ts';
import { formatBytes } from './quantity.ts';
import { count, listOf } from './wording.ts';

/** The output of a profile's `state` script. */
export type ProfileAnswer = Partial<Record<(typeof ANSWER_KEYS)[number], string>>;

/** What the database in one replica reports about itself. */
export interface Member {
  name: string;
  /** Why the replica gave no usable answer. The other fields then have their most pessimistic values. */
  silence?: string;
  role: string;
  isLeader: boolean;
  isHealthy: boolean;
  /** Its replication position, and the leader's position as far as it knows. */
  position?: number;
  target?: number;
  /** Their unit, if it isn't the profile's. */
  unit?: Profile['unit'];
  /** The size and the id of the database cluster that it belongs to. */
  members?: number;
  cluster?: string;
  /** In a database that has a leader for each part of its data: the part that this member holds. */
  shard?: string;
  id?: string;
  note?: string;
  /** The path in its container, with symbolic links resolved. */
  dataDirectory?: string;
  isStoppable: boolean;
  isEmptiable: boolean;
  canHandOver: boolean;
  /** Whether its peers elect a new leader by themselves when it stops. */
  peersElect?: boolean;
}

/** A member's database role and replication lag, for display. */
export interface MemberRole {
  role: string;
  lag?: { amount: number; unit: NonNullable<Profile['unit']> };
}

/** Which replicas are leaders. `names` is absent if no replica has to be one. */
export interface Leadership {
  /** During a failover there is none, or two. */
  names?: string[];
  /** What was found, as a clause for use in a message. */
  said: string;
  handsOver: boolean;
  /** Set if each shard has its own leader. `withoutSuccessor` has the leaders that can't hand over. */
  shards?: { withoutSuccessor: string[] };
}

export const hasClearLeader = ({ names, shards }: Leadership): boolean =>
  names === undefined || names.length === 1 || shards !== undefined;

export function willHandOver(leadership: Leadership | undefined, name: string): boolean {
  const { handsOver = false, names = [], shards } = leadership ?? {};
  return handsOver && names.includes(name) && !shards?.withoutSuccessor.includes(name);
}

export const unansweredMember = (name: string, silence: string): Member => ({
  ...{ name, silence, role: 'unknown' },
  ...{ isLeader: false, isHealthy: false, isStoppable: false, isEmptiable: false, canHandOver: false },
});

const BOOLEANS: Record<string, boolean> = { yes: true, true: true, no: false, false: false };
const isBoolean = (text: string): boolean => Object.hasOwn(BOOLEANS, text);
const isNumber = (text: string): boolean => /^\d{1,20}(\.\d+)?$/.test(text);

const VALIDATORS: Partial<Record<keyof ProfileAnswer, (text: string) => boolean>> = {
  role: (text) => /^[a-z][-a-z ]{0,23}$/.test(text),
  ...{ leader: isBoolean, healthy: isBoolean, stoppable: isBoolean, emptiable: isBoolean, switchover: isBoolean },
  ...{ position: isNumber, target: isNumber, members: isNumber },
  elects: isBoolean,
  unit: (text) => UNITS.some((each) => each === text),
};

/** Parses an answer. One that lacks a required key, or has an invalid value, is treated as no answer. */
export function memberOf(name: string, profile: Profile, answer: ProfileAnswer): Member {
  const needed: (keyof ProfileAnswer)[] = profile.hasLeader ? ['healthy', 'leader'] : ['healthy'];
  const missing = needed.find((key) => answer[key] === undefined);
  const unclear = (Object.keys(VALIDATORS) as (keyof ProfileAnswer)[]).find(
    (key) => answer[key] !== undefined && !VALIDATORS[key]?.(answer[key]),
  );
  if (missing ?? unclear)
    return unansweredMember(name, `its answer has no ${missing ? '' : 'clear '}"${missing ?? unclear}"`);
  const holds = (text: string | undefined, otherwise: boolean): boolean =>
    text === undefined ? otherwise : BOOLEANS[text] === true;
  const figure = (text?: string): number | undefined => (text === undefined ? undefined : Number(text));
  const isLeader = profile.hasLeader && holds(answer.leader, false);
  return {
    name,
    role: answer.role ?? (isLeader ? 'leader' : profile.hasLeader ? 'follower' : 'member'),
    isLeader,
    isHealthy: holds(answer.healthy, false),
    position: figure(answer.position),
    target: figure(answer.target),
    unit: UNITS.find((each) => each === answer.unit),
    members: figure(answer.members),
    cluster: answer.cluster,
    shard: answer.shard,
    id: answer.id,
    note: answer.note,
    dataDirectory: answer.data,
    isStoppable: holds(answer.stoppable, true),
    isEmptiable: holds(answer.emptiable, true),
    canHandOver: profile.switchover !== undefined && holds(answer.switchover, true),
    peersElect: holds(answer.elects, false),
  };
}

export const leaderOf = (members: Member[]): Member | undefined => members.find(({ isLeader }) => isLeader);

/** The members that hold the same data as this one, including itself. */
export const shardOf = ({ shard }: Member, members: Member[]): Member[] =>
  members.filter((each) => each.shard === shard);

/** Whether each of these servers leads a database of its own, as the shards of a cache do. */
export function areIndependent(members: Member[]): boolean {
  const databases = members.map(({ name, role, cluster }) => (role === 'standalone' ? name : cluster));
  const allLead = members.every(({ isHealthy, isLeader }) => isHealthy && isLeader);
  return members.length > 1 && allLead && !databases.includes(undefined) && new Set(databases).size === members.length;
}

/** The position that a member has to reach. Its leader may be in another StatefulSet. */
export const targetOf = (member: Member, members: Member[]): number | undefined =>
  member.isLeader ? undefined : (leaderOf(shardOf(member, members))?.position ?? member.target);

export function roleOf(member: Member, members: Member[], profile: Profile): MemberRole {
  const unit = member.unit ?? profile.unit ?? 'entries';
  const [{ role, position }, target] = [member, targetOf(member, members)];
  return {
    role,
    lag: position === undefined || target === undefined ? undefined : { amount: Math.max(0, target - position), unit },
  };
}

export function lagText({ amount, unit }: NonNullable<MemberRole['lag']>): string {
  if (amount === 0) return '0';
  return unit === 'bytes'
    ? formatBytes(amount)
    : unit === 'seconds'
      ? formatDuration(amount)
      : `${amount} ${amount === 1 ? 'entry' : unit}`;
}

export const roleText = ({ role, lag }: MemberRole): string => (lag ? `${role}, lag ${lagText(lag)}` : role);

const because = ({ note }: Member): string => (note ? `: ${note}` : '');

/** What is wrong with the database cluster, apart from replication lag. */
export function clusterFaultOf(members: Member[]): string | undefined {
  const unanswered = members.find(({ silence }) => silence !== undefined);
  if (unanswered) return `${unanswered.name} gave no answer: ${unanswered.silence}`;
  const unhealthy = members.find(({ isHealthy }) => !isHealthy);
  if (unhealthy) return `${unhealthy.name} is not healthy${because(unhealthy)}`;
  const leaders = members.filter(({ isLeader }) => isLeader);
  const rivals = leaders.map((each) => shardOf(each, leaders)).find(({ length }) => length > 1);
  if (rivals) return `${listOf(rivals.map(({ name }) => name))} each claim to be the leader`;
  const partitioned = members.find((member) => (member.members ?? Infinity) < members.length);
  if (partitioned) return `${partitioned.name} sees ${count(partitioned.members ?? 0, 'member')} of ${members.length}`;
  const [first] = members;
  const inOtherCluster = members.find(({ cluster }) => cluster !== first?.cluster);
  if (inOtherCluster) return `${first?.name} and ${inOtherCluster.name} are not in the same cluster`;
  const lost = members.find((member) => member.position === undefined && targetOf(member, members) !== undefined);
  return lost && `${lost.name} doesn't report its replication position`;
}

/** Why this member must not be restarted or rebuilt now, if there is a reason. */
export function whyMustNotStop(member: Member, turn: 'restart' | 'rebuild'): string | undefined {
  if (!member.isStoppable) return `${member.name} must not stop now${because(member)}`;
  return turn === 'rebuild' && !member.isEmptiable
    ? `${member.name} has data that its peers lack${because(member)}`
    : undefined;
}

/** If all members are healthy and none is the leader, the leader is outside this StatefulSet. */
export function leadershipOf(members: Member[], { hasLeader }: Profile): Leadership {
  const leaders = members.filter(({ isLeader }) => isLeader);
  const names = leaders.map(({ name }) => name);
  const fault = clusterFaultOf(members);
  // A member that didn't answer has no shard, and may be a leader.
  if (names.length > 0 && members.every(({ shard }) => shard !== undefined)) {
    const withoutSuccessor = leaders
      .filter((leader) => !leader.canHandOver || shardOf(leader, members).length === 1)
      .map(({ name }) => name);
    const said = fault ?? `the shards' leaders are ${listOf(names)}`;
    return { names, said, handsOver: withoutSuccessor.length < names.length, shards: { withoutSuccessor } };
  }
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
}): Record<string, MemberRole> | undefined =>
  profile && Object.fromEntries(members.map((member) => [member.name, roleOf(member, members, profile)]));
