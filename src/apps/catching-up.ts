import { faultAmong, lagText, leaderOf, roleOf, targetOf, type Member } from '../model/members.ts';
import type { Profile } from '../model/profile.ts';

/** Under constant writes no follower is ever level. It has caught up if it has what the leader had this long ago. */
const WINDOW_MS = 3000;

/** Judges one look at the members after another. */
export class CatchingUp {
  readonly #profile: Profile;
  #samples: { at: number; members: Member[] }[] = [];
  /** The smallest lag so far. While it falls, the wait is not in vain. */
  leastLag = Infinity;

  constructor(profile: Profile) {
    this.#profile = profile;
  }

  /** Why they haven't all caught up, or undefined. `at` is in milliseconds. */
  objectionTo(members: Member[], at: number): string | undefined {
    const fault = faultAmong(members);
    // Positions under another leader don't compare. The look before this one counts however slow the clients are.
    const earlier = this.#samples.filter(
      (sample, index, all) =>
        leaderOf(sample.members)?.name === leaderOf(members)?.name &&
        (at - sample.at <= WINDOW_MS || index === all.length - 1),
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
