import type { Address } from '../../../../model/command-line.ts';
import { formatPath } from '../../../../model/json.ts';
import { templatesOf } from '../../../../model/replicas.ts';
import { listOf } from '../../../../model/wording.ts';
import { changedFields, describeChanges, FIELDS, storageFieldsOf, type ClaimChange } from '../change.ts';
import { candidatesFor } from './candidates.ts';
import { chartPlaceholder, upgradeCommand, type ReleaseName, type Setting } from './command.ts';
import { changesTowards, renderedName, type Release, type Rendered } from './release.ts';

const MOST_RUNNERS_UP = 2;

interface TemplateRef {
  statefulSet: string;
  template: string;
}

/** What one StatefulSet or PVC needs from its release's values. */
export interface ValuesChange {
  statefulSet: string;
  templates: string[];
  wanted: string;
  /** Absent if some field has no candidate. */
  settings?: Setting[];
  runnersUp: string[];
  /** The release's other volumeClaimTemplates that seem to take one of these values too. */
  sharers: TemplateRef[];
  /** It also needs the node affinity from --pin, which our `helm upgrade` command can't set. */
  isPinned?: boolean;
}

/** What a release needs before its next upgrade. It is plain data, with keys but none of the release's values. */
export interface Upgrade {
  address: Address;
  release: ReleaseName;
  /** The first is for the StatefulSet that the user named. */
  changes: ValuesChange[];
}

function sharersOf(release: Release, keys: string[]): TemplateRef[] {
  return release.rendered.flatMap((other) =>
    templatesOf(other.set).flatMap((claim) => {
      const subject = { template: claim.metadata?.name ?? '', from: storageFieldsOf(claim) };
      const own = FIELDS.flatMap((field) => candidatesFor(release, other, subject, field).slice(0, 1));
      const isShared = own.some((path) => keys.includes(formatPath(path)));
      return isShared ? { statefulSet: renderedName(other.set), template: subject.template } : [];
    }),
  );
}

function valuesChange(release: Release, rendered: Rendered, changes: ClaimChange[]): ValuesChange {
  const ranked = changes.flatMap((change) =>
    changedFields(change).map((field) => ({
      paths: candidatesFor(release, rendered, change, field),
      value: change.to[field],
    })),
  );
  const settings = ranked.flatMap(({ paths: [path], value }) => (path ? { path, value } : []));
  return {
    statefulSet: renderedName(rendered.set),
    templates: changes.map(({ template }) => template),
    wanted: describeChanges(changes),
    settings: settings.length === ranked.length ? settings : undefined,
    runnersUp: ranked.flatMap(({ paths }) => paths.slice(1, 1 + MOST_RUNNERS_UP).map(formatPath)),
    sharers: sharersOf(
      release,
      settings.map(({ path }) => formatPath(path)),
    ),
  };
}

/** An upgrade fails unless it suits every StatefulSet and PVC of the release, so those changed earlier are in it too. */
export function upgradeFor(
  address: Address,
  release: Release,
  rendered: Rendered,
  changes: ClaimChange[],
  own?: Partial<ValuesChange>,
): Upgrade {
  const earlier = release.rendered.flatMap((other) => {
    const pending = other !== rendered && other.live ? changesTowards(other, other.live) : [];
    return pending.length > 0 ? valuesChange(release, other, pending) : [];
  });
  const { name, namespace, chart } = release;
  return {
    address,
    release: { name, namespace, chart },
    changes: [{ ...valuesChange(release, rendered, changes), ...own }, ...earlier],
  };
}

export interface ValuesAdvice {
  /** Such as `size 20Gi for "data"`. */
  wanted: string;
  /** Sentences that name the values. None, if some field has no candidate. */
  keys: string[];
  upgrade?: { why: string; command: string };
}

function describeWanted(changes: ValuesChange[]): string {
  return [...Map.groupBy(changes, ({ wanted }) => wanted)]
    .map(([wanted, group]) =>
      changes.length > 1 ? `${wanted} of ${listOf(group.map(({ statefulSet }) => statefulSet).sort())}` : wanted,
    )
    .join(', and ');
}

/** Guesses which of a release's values to change, from their keys and current values. It is only shown as advice. */
export function valuesAdvice({ address, release, changes }: Upgrade): ValuesAdvice {
  const wanted = describeWanted(changes);
  const settings = changes.flatMap((change) => change.settings ?? []);
  const byKey = new Map(settings.map((setting) => [formatPath(setting.path), setting]));
  const isConsistent = settings.every(({ path, value }) => byKey.get(formatPath(path))?.value === value);
  if (settings.length === 0 || changes.some((change) => !change.settings) || !isConsistent) return { wanted, keys: [] };

  const others = [...new Set(changes.flatMap(({ runnersUp }) => runnersUp))].filter((key) => !byKey.has(key));
  const isLeftOut = ({ statefulSet, template }: TemplateRef): boolean =>
    !changes.some((change) => change.statefulSet === statefulSet && change.templates.includes(template));
  const leftOut = changes.flatMap(({ sharers }) => sharers).filter(isLeftOut);
  const shared = [...new Set(leftOut.map(({ statefulSet, template }) => `"${template}" of ${statefulSet}`))];
  const command = changes.some(({ isPinned }) => isPinned)
    ? undefined
    : upgradeCommand(address, release, [...byKey.values()]);
  const why = `In this command, replace ${chartPlaceholder(release)} with the chart's repository or path:`;
  return {
    wanted,
    keys: [
      `The value to set is probably ${[...byKey.keys()].join(' and ')}${others.length > 0 ? ` (less likely: ${listOf(others)})` : ''}.`,
      ...(shared.length > 0
        ? [`That value seems to apply to ${listOf(shared)} too, so make the same change there first.`]
        : []),
    ],
    upgrade: command === undefined ? undefined : { why, command },
  };
}
