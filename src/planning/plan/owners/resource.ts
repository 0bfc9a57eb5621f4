import { kubectlCommand, type Address } from '../../../model/command-line.ts';
import { formatPath, mergePatchOf } from '../../../model/json.ts';
import type { CustomObject, StatefulSet } from '../../../model/objects.ts';
import { templatesOf } from '../../../model/replicas.ts';
import { changedBinding, changedFields, type ClaimChange } from './change.ts';
import { claimEdits, fieldEdits, type Edit } from './compare.ts';
import { groupOf, resourceRefOf, type ResourceRef } from './detect.ts';
import { isSwitchedOff, type Operator } from './operators.ts';

/** An operator's resource, as far as we know and may read it. */
export interface Owner {
  ref: ResourceRef;
  operator?: Operator;
  resource?: CustomObject;
  /** Why `resource` is missing. */
  unreadable?: string;
}

/** Whether the custom resource matches a StatefulSet's volumeClaimTemplates. */
export type ResourceComparison = { is: 'agreed' } | { is: 'different'; edits: Edit[] } | { is: 'unknown'; why: string };

export const describeOwner = ({ ref }: Owner): string => `${ref.kind} ${ref.name}`;

export const isPausedBySwitch = ({ operator, resource }: Owner): boolean =>
  operator?.pause !== undefined && resource !== undefined && isSwitchedOff(resource, operator.pause);

/**
 * Compares the custom resource with the StatefulSet's volumeClaimTemplates. The result is `unknown` if nothing differs,
 * but we can't find the field for one of the `changes`.
 */
export function compareResource(owner: Owner, set: StatefulSet, changes: ClaimChange[]): ResourceComparison {
  const { operator, resource, unreadable } = owner;
  const edits: Edit[] = [];
  let isUnknown = false;
  for (const template of templatesOf(set)) {
    const name = template.metadata?.name ?? '';
    const changed = changes.filter((change) => change.template === name).flatMap(changedFields);
    const rebinds = changes.some((change) => change.template === name && changedBinding(change).length > 0);
    const paths = resource && operator?.locate(resource, set, name);
    if (!resource || !operator || !paths) {
      isUnknown ||= changed.length > 0 || rebinds;
    } else if ('claim' in paths) {
      edits.push(...claimEdits(resource, paths.claim, template, operator));
    } else {
      edits.push(...fieldEdits(resource, paths, template));
      isUnknown ||= rebinds || changed.some((field) => !paths[field]);
    }
  }
  if (edits.length > 0) return { is: 'different', edits };
  if (!isUnknown) return { is: 'agreed' };
  const why = unreadable ? `it can't be read (${unreadable})` : "we don't know which of its fields define the storage";
  return { is: 'unknown', why };
}

export const describeEdits = (edits: Edit[]): string =>
  edits
    .map(({ path, value }) =>
      value === undefined
        ? `remove ${formatPath(path)}`
        : `set ${formatPath(path)} to ${value && typeof value === 'string' ? value : JSON.stringify(value)}`,
    )
    .join(' and ');

export function patchCommand(address: Address, ref: Omit<ResourceRef, 'uid'>, edits: Edit[]): string {
  const type = [ref.kind.toLowerCase(), groupOf(ref.apiVersion)].filter(Boolean).join('.');
  const inList = edits.some(({ path }) => path.some((key) => typeof key === 'number'));
  const patch = inList
    ? edits.map(({ path, value }) => ({
        op: value === undefined ? 'remove' : 'add',
        path: path.map((key) => `/${String(key).replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''),
        value,
      }))
    : mergePatchOf(edits.map(({ path, value }) => ({ path, value: value ?? null })));
  const style = inList ? 'json' : 'merge';
  return kubectlCommand(address, 'patch', type, ref.name, '--type', style, '-p', JSON.stringify(patch));
}

/**
 * If the custom resource is generated from a parent resource, tells the user to edit the parent, which would overwrite
 * the edit.
 */
export function parentNote({ resource }: Owner): string {
  const parent = resource && resourceRefOf(resource);
  return parent ? ` It is generated from ${parent.kind} ${parent.name}, so make the change there.` : '';
}
