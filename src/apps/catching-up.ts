import { clusterFaultOf, lagText, roleOf, targetOf, type Member } from '../model/members.ts';
import type { Profile } from '../model/profile.ts';

/**
 * Under constant writes a follower is always slightly behind. It counts as caught up if it has what the leader had this
 * long ago.
 */
const WINDOW_MS = 3000;

const leadersIn = (members: Member[]): string => members.flatMap(({ name, isLeader }) => (isLeader ? name : [])).join();

/** Decides from repeated samples of a database's members whether they have all caught up. */
export class CatchingUp {
  readonly #profile: Profile;
  #samples: { at: number; members: Member[] }[] = [];
  /** The smallest lag so far. As long as it keeps falling, the followers are making progress. */
  leastLag = Infinity;

  constructor(profile: Profile) {
    this.#profile = profile;
  }

  /** Why they haven't all caught up, or undefined. `at` is in milliseconds. */
  objectionTo(members: Member[], at: number): string | undefined {
    const fault = clusterFaultOf(members);
    // Positions under a different leader can't be compared. Always keep the previous sample, however long the queries
    // took.
    const earlier = this.#samples.filter(
      (sample, index, all) =>
        leadersIn(sample.members) === leadersIn(members) && (at - sample.at <= WINDOW_MS || index === all.length - 1),
    );
    this.#samples = fault ? [] : [...earlier, { at, members }];
    if (fault) return fault;

    const hasCaughtUp = ({ name, position = 0 }: Member): boolean =>
      this.#samples.some(({ members: then }) =>
        then.some((each) => each.name === name && position >= (targetOf(each, then) ?? 0)),
      );
    const behind = members.find((member) => !hasCaughtUp(member));
    const lag = behind && roleOf(behind, members, this.#profile).lag;
    if (lag) this.leastLag = Math.min(this.leastLag, lag.amount);
    return behind && `${behind.name} is ${lag ? `${lagText(lag)} ` : ''}behind`;
  }
}
