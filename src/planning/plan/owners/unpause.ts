import { pluginCommand } from '../../../model/command-line.ts';
import { formatPath } from '../../../model/json.ts';
import type { StatefulSet } from '../../../model/objects.ts';
import { listOf } from '../../../model/wording.ts';
import { compareWithIntent, editStep } from './check-operator.ts';
import { describeIntent, editsSet, type RunIntent } from './intent.ts';
import type { NextStep } from './next-step.ts';
import { describeOwner, compareResource, type Owner } from './resource.ts';

export interface StateAfterRun extends Omit<RunIntent, 'replacesVolumes'> {
  owner?: Owner;
  /** The resource's other StatefulSets, such as a Prometheus's other shards. */
  siblings: StatefulSet[];
  /** The user confirmed with `--accept owner-updated` that the custom resource has the change. */
  isConfirmed: boolean;
  /**
   * Before a rollback, the user may have edited the custom resource as we asked, even if the StatefulSet never changed.
   */
  isRollback?: boolean;
}

/** Why the operator must stay paused, if it must. `after.set` is the StatefulSet as the run left it. */
export function reasonToStayPaused(after: StateAfterRun): NextStep | undefined {
  const { address, set, owner, siblings, isConfirmed } = after;
  const resume = (...flags: string[]): string => pluginCommand(address, 'resume', set.metadata.name, ...flags);
  const confirm = resume('--accept', 'owner-updated');
  if (after.isRollback && !isConfirmed && !editsSet(after) && !(owner?.operator && owner.resource)) {
    const why =
      'The operator stays paused. If you edited its resource for the run that is now undone, undo that too. Then confirm with this command.';
    return { why, command: confirm };
  }
  if (!owner) {
    if (isConfirmed || !editsSet(after)) return undefined;
    const why = `The operator stays paused. Put ${describeIntent(after)} in the resource that it creates the StatefulSet from, then confirm with this command.`;
    return { why, command: confirm };
  }

  const who = describeOwner(owner);
  const comparison = compareWithIntent(after, owner);
  const { why, command } = editStep(after, owner, comparison);
  if (comparison.is === 'different') {
    return {
      why: `The operator stays paused while its resource differs from the StatefulSet. Before you resume, ${why}`,
      command: command ? `${command} && ${resume()}` : resume(),
    };
  }
  if (comparison.is === 'unknown' && !isConfirmed) {
    return {
      why: `The operator stays paused, as we can't tell whether ${who} has the change: ${comparison.why}. First ${why} Then confirm with this command.`,
      command: confirm,
    };
  }
  const behind = siblings.flatMap((sibling) => {
    const other = compareResource(owner, sibling, []);
    const fields = other.is === 'different' ? listOf(other.edits.map(({ path }) => formatPath(path))) : undefined;
    return fields ? `${sibling.metadata.name} (in ${fields})` : [];
  });
  if (behind.length === 0) return undefined;
  return {
    why: `The operator stays paused, as ${who} still differs from ${listOf(behind)}. Change that too, or roll it back, then resume.`,
    command: resume(),
  };
}
