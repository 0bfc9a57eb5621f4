import { bindingDifferences, staticBindingOf, describeRebinding, type StaticBinding } from '../../../model/binding.ts';
import type { ClaimTemplate, StatefulSet } from '../../../model/objects.ts';
import { bytesOf, parseQuantity } from '../../../model/quantity.ts';
import { accessModeOf, CLASS_ANNOTATION, classOf, templatesOf } from '../../../model/replicas.ts';

export interface StorageFields {
  size?: string;
  storageClass?: string;
  attributesClass?: string;
  accessMode?: string;
}

export type TemplateField = keyof StorageFields;

/** What a plan changes in one volumeClaimTemplate. */
export interface ClaimChange {
  template: string;
  from: StorageFields & { binding?: StaticBinding };
  to: StorageFields & { binding?: StaticBinding };
}

export const FIELDS: TemplateField[] = ['size', 'storageClass', 'attributesClass', 'accessMode'];

export const storageFieldsOf = (template: ClaimTemplate): StorageFields => ({
  size: template.spec?.resources?.requests?.storage,
  storageClass: classOf(template),
  attributesClass: template.spec?.volumeAttributesClassName,
  accessMode: accessModeOf(template),
});

export function isSame(field: TemplateField, one: string | undefined, other: string | undefined): boolean {
  if (field !== 'size' || one === undefined || other === undefined) return one === other;
  return parseQuantity(one) !== undefined && parseQuantity(one) === parseQuantity(other);
}

export const changedFields = ({ from, to }: ClaimChange): TemplateField[] =>
  FIELDS.filter((field) => !isSame(field, from[field], to[field]));

export const changedBinding = ({ from, to }: ClaimChange): (keyof StaticBinding)[] =>
  bindingDifferences(from.binding, to.binding);

export const grows = ({ from, to }: ClaimChange): boolean => bytesOf(to.size) > bytesOf(from.size);
export const shrinks = ({ from, to }: ClaimChange): boolean => bytesOf(to.size) < bytesOf(from.size);

export const reversed = (changes: ClaimChange[]): ClaimChange[] =>
  changes.map(({ template, from, to }) => ({ template, from: to, to: from }));

const changeOf = (template: ClaimTemplate, changes: ClaimChange[]): ClaimChange | undefined =>
  changes.find((change) => change.template === template.metadata?.name);

function setField(template: ClaimTemplate, field: TemplateField, value: string | undefined): void {
  const spec = (template.spec ??= {});
  const annotations = template.metadata?.annotations ?? {};
  if (field === 'size') {
    if (value === undefined) return;
    const { requests, limits } = spec.resources ?? {};
    spec.resources = { ...spec.resources, requests: { ...requests, storage: value } };
    // Provisioners refuse a request above the limit.
    if (limits?.storage && bytesOf(limits.storage) < bytesOf(value)) limits.storage = value;
  } else if (field === 'attributesClass') {
    spec.volumeAttributesClassName = value;
  } else if (field === 'accessMode') {
    spec.accessModes = value?.split(',');
  } else if (CLASS_ANNOTATION in annotations) {
    if (value === undefined) delete annotations[CLASS_ANNOTATION];
    else annotations[CLASS_ANNOTATION] = value;
    if (spec.storageClassName !== undefined) spec.storageClassName = value;
  } else {
    spec.storageClassName = value;
  }
}

/** A copy of the StatefulSet with the changes applied. Fields that don't change are left exactly as they were. */
export function withChanges(set: StatefulSet, changes: ClaimChange[]): StatefulSet {
  const copy = structuredClone(set);
  for (const template of templatesOf(copy)) {
    const change = changeOf(template, changes);
    if (!change) continue;
    for (const field of changedFields(change)) setField(template, field, change.to[field]);
    for (const part of changedBinding(change))
      Object.assign((template.spec ??= {}), { [part]: change.to.binding?.[part] });
  }
  return copy;
}

export const hasChanges = (set: StatefulSet, changes: ClaimChange[]): boolean =>
  changes.every((change) => {
    const template = templatesOf(set).find((each) => changeOf(each, [change]));
    const differing = template ? bindingDifferences(staticBindingOf(template), change.to.binding) : [];
    if (changedBinding(change).some((part) => differing.includes(part))) return false;
    return (
      template && changedFields(change).every((key) => isSame(key, storageFieldsOf(template)[key], change.to[key]))
    );
  });

const WORDS: Record<TemplateField, string> = {
  size: 'size',
  storageClass: 'StorageClass',
  attributesClass: 'VolumeAttributesClass',
  accessMode: 'access mode',
};

/** Such as `size 20Gi and StorageClass fast for "data"`. */
export const describeChanges = (changes: ClaimChange[]): string =>
  changes
    .map((change) => {
      const values = changedFields(change).map((field) =>
        change.to[field] ? `${WORDS[field]} ${change.to[field]}` : `no ${WORDS[field]}`,
      );
      return `${[...values, ...describeRebinding(change.from.binding, change.to.binding)].join(' and ')} for "${change.template}"`;
    })
    .join(', ');
