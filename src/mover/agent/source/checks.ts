// What must hold before a pass changes the new volume.
import type { AgentConfig } from '../../spec/agent-config.ts';
import { CopyError, readable, shownPath } from '../failure.ts';
import { memoryLimit, scratchLimit } from '../limits.ts';
import type { Survey } from '../messages.ts';
import { DIGEST_BYTES } from '../system/digests.ts';
import { PAGE_BYTES } from '../system/ffi.ts';
import type { Stat } from '../system/stat.ts';
import { joinPath } from '../system/tree.ts';
import type { TreeTotals } from './list-tree.ts';

const [USER, GROUPS] = [process.getuid?.() ?? 0, process.getgroups?.() ?? []];

/** The UID that our files get on the new volume. */
export const writerOf = (forcedOwner: string | undefined): number => (forcedOwner ? parseInt(forcedOwner) : USER);

type Ownership = Pick<Stat, 'uid' | 'gid' | 'mode'>;

/** Only root can change a root directory that isn't its own. Then the two must be alike already, and are left alone. */
export function leavesRoot(
  { accepts }: AgentConfig,
  source: Ownership,
  target: Ownership,
  forcedOwner?: string,
): boolean {
  const writer = writerOf(forcedOwner);
  if (writer === 0 || (target.uid === writer && (source.uid === writer || forcedOwner))) return false;
  const [ours, theirs] = [source, target].map(({ uid, gid, mode }) => `${uid}:${gid} ${mode.toString(8)}`);
  if (ours === theirs || accepts.root || (forcedOwner && accepts.owners)) return true;
  throw new CopyError('root', `The old volume's root has owner and mode ${ours}, and the new one's has ${theirs}.`);
}

/** Setting these takes a capability that the baseline Pod Security level doesn't allow, or can't be done at all. */
const LOST_FLAGS = Object.entries({ immutable: 0x10, 'append-only': 0x20, 'protected by fs-verity': 0x100000 });

/** Throws for an entry that would lose its owner or its flags. */
export const entryCheck =
  ({ accepts }: AgentConfig, forcedOwner: string | undefined, isRootLeft: boolean) =>
  ({ uid, gid, flags }: Stat, directory: string, name?: string): void => {
    if (isRootLeft && !directory && name === undefined) return;
    const path = (): string => shownPath(name === undefined ? directory : joinPath(directory, name));
    if (forcedOwner && !accepts.owners && `${uid}:${gid}` !== forcedOwner) {
      throw new CopyError('owners', `${path()} belongs to ${uid}:${gid}, and its copy would belong to ${forcedOwner}.`);
    }
    if (USER !== 0 && (uid !== USER || !GROUPS.includes(gid))) {
      const mover = `the mover runs as user ${USER} in the groups ${GROUPS.join(' ')}`;
      throw new CopyError('unreadable', `${path()} belongs to ${uid}:${gid}, and ${mover}.`);
    }
    const lost = flags !== 0 && !accepts.attributes && LOST_FLAGS.find(([, flag]) => flags & flag);
    if (lost) throw new CopyError('attributes', `${path()} is ${lost[0]}.`);
  };

/** Throws if the new volume would take two of the names for the same one, as an SMB share does. */
export function checkFoldedNames(names: string[], directory: string): void {
  const seen = new Map<string, string>();
  for (const name of names) {
    const folded = readable(name).normalize().toUpperCase().toLowerCase();
    const twin = seen.get(folded);
    if (twin !== undefined) {
      const [first, second] = [twin, name].map((each) => shownPath(joinPath(directory, each)));
      throw new CopyError('unsupported', `It would treat ${first} and ${second} as the same name.`);
    }
    seen.set(folded, name);
  }
}

/** After a shrink, a tenth of the new volume must stay free. */
export function lackOfRoom(
  { shrinksTo }: AgentConfig,
  { usage }: TreeTotals,
  survey: Survey,
  writer: number,
): CopyError | undefined {
  const { space, taken } = survey;
  // Root can use the reserved blocks too, so a volume that is full for the application still fits its own size.
  const free = writer === 0 && !shrinksTo ? space.bytesForRoot : space.bytes;
  const share = shrinksTo ? 0.9 : 1;
  // Some provisioners hand out a directory, where the free space is that of the whole disk.
  const rooms = {
    bytes: Math.min(free + taken.bytes, shrinksTo ?? Infinity) * share,
    inodes: (space.inodes + taken.inodes) * share,
  };
  for (const cause of ['bytes', 'inodes'] as const) {
    const [needed, room] = [Math.round(usage[cause]), Math.round(rooms[cause])];
    if (needed > room) return new CopyError(cause, `It needs ${needed} ${cause}, and has ${room}.`, { needed, room });
  }
  return undefined;
}

/** docs/mover.md states these. */
const MEMORY = { base: 192 * 2 ** 20, forEachEntry: 20, forEachNameHeld: 400 };

/** A mover that ran out of memory or scratch space later might do so during the outage. */
export function checkResources(config: AgentConfig, totals: TreeTotals, listingBytes: number, survey: Survey): void {
  const { entries: files, linkedNames, largestDirectory, largeFiles, largeBytes } = totals;
  const digests =
    largeFiles * PAGE_BYTES * (config.paths.tracker ? 2 : 1) + (largeBytes / config.blockBytes) * DIGEST_BYTES;
  const needs = {
    memory: MEMORY.base + files * MEMORY.forEachEntry + (linkedNames + largestDirectory) * MEMORY.forEachNameHeld,
    scratch: Math.round(2 * listingBytes + digests),
  };
  const rooms = { memory: memoryLimit(), scratch: Math.min(scratchLimit(config.paths.scratch), survey.scratchBytes) };
  for (const cause of ['memory', 'scratch'] as const) {
    const [needed, room] = [needs[cause], rooms[cause]];
    if (needed > room)
      throw new CopyError(cause, `It needs ${needed} bytes, and has ${room}.`, { needed, room, files });
  }
}
