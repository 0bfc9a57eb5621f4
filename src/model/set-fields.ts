// The fields of a StatefulSet that Kubernetes doesn't let anyone update, and the parts of its pod template that must
// change with them.
import { isDeepStrictEqual } from 'node:util';
import { withoutNulls } from './json.ts';
import type { ClaimTemplate, LabelSelector, Labels, PodSpec, StatefulSet } from './objects.ts';
import { parseQuantity } from './quantity.ts';
import { templatesOf } from './replicas.ts';
import { formatSelector, requirementsOf } from './selectors.ts';

type Container = PodSpec['containers'][number];
type PodVolume = NonNullable<PodSpec['volumes']>[number];
export type ContainerMounts = Pick<Container, 'name' | 'volumeMounts' | 'volumeDevices'>;

export interface SetFields {
  claimTemplates: ClaimTemplate[];
  selector: LabelSelector;
  serviceName: string;
  podManagementPolicy: string;
  /** Immutable in older versions of Kubernetes. If it is absent, it is left as it is. */
  revisionHistoryLimit?: number;
  /** These three are from the pod template. `containers` includes the init containers. */
  podLabels: Labels;
  containers: ContainerMounts[];
  volumes: PodVolume[];
}

/** The new name of each volumeClaimTemplate that is renamed, by its old name. */
export type Renames = Record<string, string>;

export interface SetChange {
  from: SetFields;
  to: SetFields;
  renames?: Renames;
}

const asJson = <T>(value: T): T => withoutNulls(JSON.parse(JSON.stringify(value))) as T;

export const containersOf = (spec: PodSpec | undefined): Container[] => [
  ...(spec?.initContainers ?? []),
  ...(spec?.containers ?? []),
];

/** With the defaults that the API server would add. */
function withDefaults({ metadata, spec }: ClaimTemplate): ClaimTemplate {
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata,
    spec: { ...spec, volumeMode: spec?.volumeMode ?? 'Filesystem' },
    status: { phase: 'Pending' },
  };
}

export function setFieldsOf(set: StatefulSet): SetFields {
  const { selector, serviceName, podManagementPolicy, revisionHistoryLimit, template } = set.spec;
  return asJson({
    claimTemplates: templatesOf(set).map(withDefaults),
    selector,
    serviceName: serviceName ?? '',
    podManagementPolicy: podManagementPolicy || 'OrderedReady',
    revisionHistoryLimit,
    podLabels: template.metadata?.labels ?? {},
    containers: containersOf(template.spec).map(({ name, volumeMounts, volumeDevices }) => ({
      name,
      volumeMounts,
      volumeDevices,
    })),
    volumes: template.spec?.volumes ?? [],
  });
}

/** Kubernetes compares quantities by value, and takes an empty map or list for an absent one. */
function comparable(value: unknown, key = ''): unknown {
  if (key === 'storage' && typeof value === 'string') return parseQuantity(value) ?? value;
  if (key === 'volumeName' && value === '') return undefined;
  if (typeof value !== 'object' || value === null) return value ?? undefined;
  const isUserKeyed = ['labels', 'annotations', 'matchLabels'].includes(key);
  const entries = Object.entries(value)
    .map(([name, each]) => [name, isUserKeyed ? each : comparable(each, name)] as const)
    .filter(([, each]) => each !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export const isEquivalent = (one: unknown, other: unknown): boolean =>
  isDeepStrictEqual(comparable(one), comparable(other));

const IMMUTABLE = ['claimTemplates', 'selector', 'serviceName', 'podManagementPolicy', 'revisionHistoryLimit'] as const;

export const haveSameImmutableFields = (one: SetFields, other: SetFields): boolean =>
  IMMUTABLE.every((field) => isEquivalent(one[field], other[field]));

export const changesMounts = ({ from, to }: SetChange): boolean =>
  !isEquivalent([from.containers, from.volumes], [to.containers, to.volumes]);

export const changesPodTemplate = (change: SetChange): boolean =>
  changesMounts(change) || !isDeepStrictEqual(change.from.podLabels, change.to.podLabels);

export const nameOfTemplate = ({ metadata }: ClaimTemplate): string => metadata?.name ?? '';

const namesIn = ({ claimTemplates }: SetFields): string[] => claimTemplates.map(nameOfTemplate);

export const newNameOf = (name: string, renames: Renames = {}): string =>
  Object.hasOwn(renames, name) ? (renames[name] ?? name) : name;

export const reversedChange = ({ from, to, renames }: SetChange): SetChange => ({
  from: to,
  to: from,
  renames: renames && Object.fromEntries(Object.entries(renames).map(([old, next]) => [next, old])),
});

/** The volumeClaimTemplates that are new, and not an old one under another name. */
export function addedTemplates({ from, to, renames }: SetChange): ClaimTemplate[] {
  const known = namesIn(from).flatMap((name) => [name, newNameOf(name, renames)]);
  return to.claimTemplates.filter((template) => !known.includes(nameOfTemplate(template)));
}

export const removedTemplates = (change: SetChange): ClaimTemplate[] => addedTemplates(reversedChange(change));

/** The label keys that either selector uses, if the selector changes. */
export function selectorKeysOf({ from, to }: SetChange): string[] {
  if (isEquivalent(from.selector, to.selector)) return [];
  return [...new Set([from, to].flatMap(({ selector }) => requirementsOf(selector).map(({ key }) => key)))];
}

type Mount = { name: string; mountPath?: string; devicePath?: string };

export const pathOf = ({ mountPath, devicePath }: Mount): string =>
  (mountPath ?? devicePath ?? '').replace(/(?<=.)\/+$/, '');

export const mountsOf = ({ volumeMounts = [], volumeDevices = [] }: ContainerMounts): Mount[] => [
  ...volumeMounts,
  ...volumeDevices,
];

/** In the manifest's order, since another order would be a change that restarts the pods. Other items come last. */
function orderedLike<T>(items: T[], wanted: T[], keyOf: (item: T) => string): T[] | undefined {
  const keys = wanted.map(keyOf);
  const rank = (item: T): number => (keys.includes(keyOf(item)) ? keys.indexOf(keyOf(item)) : keys.length);
  return items.length > 0 ? items.toSorted((a, b) => rank(a) - rank(b)) : undefined;
}

/** The mounts of the `changed` volumes, and any others at the same paths, come from `wanted`. The rest stay. */
function mergeMounts<T extends Mount>(changed: string[], live: T[] = [], wanted: T[] = []): T[] | undefined {
  const paths = [...live, ...wanted].filter(({ name }) => changed.includes(name)).map(pathOf);
  if (paths.length === 0) return live.length > 0 ? live : undefined;
  const isAffected = (mount: T): boolean => paths.includes(pathOf(mount));
  return orderedLike([...live.filter((mount) => !isAffected(mount)), ...wanted.filter(isAffected)], wanted, pathOf);
}

function changeMounts(spec: PodSpec, change: SetChange): void {
  const { to, renames = {} } = change;
  const changed = [...addedTemplates(change), ...removedTemplates(change)].map(nameOfTemplate);
  const mounted = (): Set<string> =>
    new Set(containersOf(spec).flatMap((each) => mountsOf(each).map(({ name }) => name)));
  const before = mounted();
  for (const container of containersOf(spec)) {
    // A renamed volume keeps its paths: the application that runs now would find nothing at new ones.
    for (const mount of mountsOf(container)) mount.name = newNameOf(mount.name, renames);
    const wanted = to.containers.find(({ name }) => name === container.name);
    container.volumeMounts = mergeMounts(changed, container.volumeMounts, wanted?.volumeMounts);
    container.volumeDevices = mergeMounts(changed, container.volumeDevices, wanted?.volumeDevices);
  }
  const after = mounted();
  const names = [...changed, ...Object.entries(renames).flat(), ...before.symmetricDifference(after)];
  const isAffected = ({ name }: PodVolume): boolean => names.includes(name);
  const live = spec.volumes ?? [];
  if (![...live, ...to.volumes].some(isAffected)) return;
  const volumes = [...live.filter((volume) => !isAffected(volume)), ...to.volumes.filter(isAffected)];
  spec.volumes = orderedLike(volumes, to.volumes, ({ name }) => name);
}

/**
 * A copy of the StatefulSet with the wanted immutable fields. Its pod template changes only as far as they require:
 * the labels that the selectors use, and the mounts of the volumeClaimTemplates that are added, removed or renamed.
 */
export function withSetFields(set: StatefulSet, wanted: SetFields, renames?: Renames): StatefulSet {
  const copy = structuredClone(set);
  const change = { from: setFieldsOf(set), to: structuredClone(wanted), renames };
  const { from, to } = change;
  const { spec } = copy;
  if (!isEquivalent(from.claimTemplates, to.claimTemplates))
    spec.volumeClaimTemplates = to.claimTemplates.length > 0 ? to.claimTemplates : undefined;
  if (from.serviceName !== to.serviceName) spec.serviceName = to.serviceName;
  if (from.podManagementPolicy !== to.podManagementPolicy) spec.podManagementPolicy = to.podManagementPolicy;
  spec.revisionHistoryLimit = to.revisionHistoryLimit ?? spec.revisionHistoryLimit;
  const keys = selectorKeysOf(change);
  if (keys.length > 0) {
    const labels = [
      ...Object.entries(from.podLabels).filter(([key]) => !keys.includes(key)),
      ...Object.entries(to.podLabels).filter(([key]) => keys.includes(key)),
    ];
    spec.selector = to.selector;
    spec.template.metadata = { ...spec.template.metadata, labels: Object.fromEntries(labels) };
  }
  if (spec.template.spec) changeMounts(spec.template.spec, change);
  return JSON.parse(JSON.stringify(copy)) as StatefulSet;
}

/** What changes, in a few words each. The sizes, classes and access modes of templates that stay are left out. */
export function describeSetChange(change: SetChange): string[] {
  const { from, to, renames = {} } = change;
  const arrow = (field: string, before: string, after: string): string[] =>
    before === after ? [] : [`${field}: ${before || 'none'} → ${after || 'none'}`];
  const selectorOf = ({ selector }: SetFields): string => formatSelector(requirementsOf(selector));
  const metadata = from.claimTemplates.flatMap((old) => {
    const next = to.claimTemplates.find((each) => nameOfTemplate(each) === nameOfTemplate(old));
    const parts = (['labels', 'annotations'] as const).filter(
      (part) => next && !isDeepStrictEqual({ ...old.metadata?.[part] }, { ...next.metadata?.[part] }),
    );
    return parts.length > 0 ? `${nameOfTemplate(old)}: new ${parts.join(' and ')}` : [];
  });
  const parts = [
    ...Object.entries(renames).map(([old, next]) => `rename ${old} → ${next}`),
    ...addedTemplates(change).map((template) => `add ${nameOfTemplate(template)}`),
    ...removedTemplates(change).map((template) => `remove ${nameOfTemplate(template)}`),
    ...metadata,
    ...(selectorKeysOf(change).length > 0 ? [`selector: ${selectorOf(from)} → ${selectorOf(to)}`] : []),
    ...arrow('serviceName', from.serviceName, to.serviceName),
    ...arrow('podManagementPolicy', from.podManagementPolicy, to.podManagementPolicy),
    ...arrow('revisionHistoryLimit', String(from.revisionHistoryLimit), String(to.revisionHistoryLimit)),
  ];
  if (parts.length > 0) return parts;
  return [haveSameImmutableFields(from, to) ? 'bring the pods up to date' : 'new volumeClaimTemplates'];
}
