import { isRecord } from '../model/json.ts';

type Fields = Record<string, unknown>;

/** A goal of format 2 had one size, StorageClass and so on, and the names of the volumes that all get them. */
function migrateGoal(goal: Fields): void {
  // A rollback's size is still for all its volumes.
  if (goal.command === 'rollback') return;
  const { volumes: names, size, storageClass, attributesClass, accessMode } = goal;
  const given = Object.entries({ size, storageClass, attributesClass, accessMode }).filter(([, value]) => value);
  for (const [key] of given) delete goal[key];
  const wanted = Object.fromEntries(given);
  if (Array.isArray(names)) goal.volumes = names.map((name: unknown) => ({ name, ...wanted }));
  else if (given.length > 0) goal.volumes = [wanted];
}

/** Turns a journal of format 2, not yet checked, into format 3. */
export function migrateFormat2(journal: Fields): void {
  const operations = [journal.operation, journal.parked, journal.history].flat();
  for (const { goal } of operations.filter(isRecord)) if (isRecord(goal)) migrateGoal(goal);
  journal.version = 3;
}
