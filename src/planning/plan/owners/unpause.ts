import { pluginCommand } from '../../../model/command-line.ts';
import { formatPath } from '../../../model/json.ts';
import type { StatefulSet } from '../../../model/objects.ts';
import { listOf } from '../../../model/wording.ts';
import type { NextStep } from './catalog.ts';
import { describeIntent, editsSet, type Intent } from './intent.ts';
import { editStep, stanceTowards } from './judge-operator.ts';
import { describeOwner, stanceOf, type Owner } from './resource.ts';

export interface Aftermath extends Omit<Intent, 'replacesVolumes'> {
  owner?: Owner;
  /** The resource's other StatefulSets, such as a Prometheus's other shards. */
  siblings: StatefulSet[];
  /** The user has said that the resource has the change. */
  vouched: boolean;
  /** A rollback may follow an edit of the resource that we asked for, even if it left the StatefulSet alone. */
  isRollback?: boolean;
}

/** Why the operator must stay paused, if it must. `ending.set` is the StatefulSet as the run has left it. */
export function reasonToStayPaused(ending: Aftermath): NextStep | undefined {
  const { address, set, owner, siblings, vouched } = ending;
  const resume = (...flags: string[]): string => pluginCommand(address, 'resume', set.metadata.name, ...flags);
  const vouch = resume('--accept', 'owner-updated');
  if (ending.isRollback && !vouched && !editsSet(ending) && !(owner?.operator && owner.resource)) {
    const why =
      'The operator stays paused. If you edited its resource for the run that is now undone, undo that too. Then say so.';
    return { why, command: vouch };
  }
  if (!owner) {
    if (vouched || !editsSet(ending)) return undefined;
    const why = `The operator stays paused. Put ${describeIntent(ending)} in what it makes the StatefulSet from, then say so.`;
    return { why, command: vouch };
  }

  const who = describeOwner(owner);
  const stance = stanceTowards(ending, owner);
  const { why, command } = editStep(ending, owner, stance);
  if (stance.is === 'different') {
    return {
      why: `The operator stays paused while its resource differs from the StatefulSet. Before you resume, ${why}`,
      command: command ? `${command} && ${resume()}` : resume(),
    };
  }
  if (stance.is === 'unknown' && !vouched) {
    return {
      why: `The operator stays paused, as we can't tell whether ${who} has the change: ${stance.why}. First ${why} Then say so.`,
      command: vouch,
    };
  }
  const behind = siblings.flatMap((sibling) => {
    const other = stanceOf(owner, sibling, []);
    const fields = other.is === 'different' ? listOf(other.edits.map(({ path }) => formatPath(path))) : undefined;
    return fields ? `${sibling.metadata.name} (in ${fields})` : [];
  });
  if (behind.length === 0) return undefined;
  return {
    why: `The operator stays paused, as ${who} still differs from ${listOf(behind)}. Change that too, or roll it back, then resume.`,
    command: resume(),
  };
}
