import type { Address } from '../../../model/command-line.ts';
import { formatPath } from '../../../model/json.ts';
import { templatesOf } from '../../../model/replicas.ts';
import { listOf } from '../../../model/wording.ts';
import { changedFields, FIELDS, shapeOf, type ClaimChange } from '../change.ts';
import { candidatesFor } from './candidates.ts';
import { chartPlaceholder, upgradeCommand } from './command.ts';
import type { Release, Rendered } from './release.ts';

const MOST_RUNNERS_UP = 2;

export interface ValuesAdvice {
  /** Sentences that name the values. None, if some field has no candidate. */
  keys: string[];
  upgrade?: { why: string; command: string };
}

/** The release's other claim templates that seem to take one of these values too. */
function sharers(release: Release, rendered: Rendered, changes: ClaimChange[], keys: string[]): string[] {
  return release.statefulSets.flatMap((other) =>
    templatesOf(other.set).flatMap((claim) => {
      const subject = { template: claim.metadata?.name ?? '', from: shapeOf(claim) };
      if (other === rendered && changes.some(({ template }) => template === subject.template)) return [];
      const own = FIELDS.flatMap((field) => candidatesFor(release, other, subject, field).slice(0, 1));
      return own.some((path) => keys.includes(formatPath(path)))
        ? `"${subject.template}" of ${other.set.metadata.name}`
        : [];
    }),
  );
}

/** Which of a release's values to change, by their look. Only ever advice. */
export function valuesAdvice(
  address: Address,
  release: Release,
  rendered: Rendered,
  changes: ClaimChange[],
): ValuesAdvice {
  const ranked = changes.flatMap((change) =>
    changedFields(change).map((field) => ({
      paths: candidatesFor(release, rendered, change, field),
      value: change.to[field],
    })),
  );
  const settings = ranked.flatMap(({ paths: [path], value }) => (path ? { path, value } : []));
  const byKey = new Map(settings.map((setting) => [formatPath(setting.path), setting]));
  const isConsistent = settings.every(({ path, value }) => byKey.get(formatPath(path))?.value === value);
  if (settings.length === 0 || settings.length < ranked.length || !isConsistent) return { keys: [] };

  const chosen = [...byKey.keys()];
  const runnersUp = ranked.flatMap(({ paths }) => paths.slice(1, 1 + MOST_RUNNERS_UP).map(formatPath));
  const others = [...new Set(runnersUp)].filter((key) => !byKey.has(key));
  const shared = sharers(release, rendered, changes, chosen);
  const command = upgradeCommand(address, release, [...byKey.values()]);
  const why = `With the chart's own repository or path in place of ${chartPlaceholder(release)}:`;
  return {
    keys: [
      `That looks like ${chosen.join(' and ')}${others.length > 0 ? ` (less likely: ${listOf(others)})` : ''}.`,
      ...(shared.length > 0 ? [`It seems to set ${listOf(shared)} too, so give that the same change first.`] : []),
    ],
    upgrade: command === undefined ? undefined : { why, command },
  };
}
