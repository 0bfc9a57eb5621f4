import type { Goal } from '../model/goal.ts';
import type { Claim } from '../model/objects.ts';
import { bytesOf } from '../model/quantity.ts';
import { accessModeOf, templatesOf, type Replica } from '../model/replicas.ts';
import type { Snapshot } from '../model/snapshot.ts';
import type { TemplatePlan, VolumeShape } from './plan.ts';
import { actualShapeOf, sameShape, shapeOf, withAccessMode, withClass } from './volumes.ts';

interface Wish {
  snapshot: Snapshot;
  goal: Goal;
  templates: string[];
  size?: string;
  /** The replicas that this run leaves out. */
  others: Replica[];
}

/** A template changes in the run that makes all replicas match it. */
export function planTemplate({ snapshot, goal, templates, size, others }: Wish): TemplatePlan | undefined {
  if (goal.claimsOnly) return undefined;

  const meetsGoal = (claim: Claim, template: VolumeShape): boolean => {
    const shape = actualShapeOf(claim);
    const growing = bytesOf(size) >= bytesOf(template.size);
    const sized =
      size === undefined || (growing ? bytesOf(shape.size) >= bytesOf(size) : bytesOf(shape.size) <= bytesOf(size));
    return (
      sized &&
      (goal.accessMode === undefined || goal.accessMode === accessModeOf(claim)) &&
      (goal.storageClass ?? shape.storageClass) === shape.storageClass &&
      (goal.attributesClass ?? shape.attributesClass) === shape.attributesClass
    );
  };

  const claims = templatesOf(snapshot.set).flatMap((claimTemplate) => {
    const template = claimTemplate.metadata?.name ?? '';
    if (!templates.includes(template)) return [];
    const from = shapeOf(claimTemplate);
    const to = {
      ...withClass(from, goal.storageClass, snapshot.classes),
      ...(size !== undefined && bytesOf(size) !== bytesOf(from.size) && { size }),
      ...(goal.attributesClass !== undefined && { attributesClass: goal.attributesClass }),
    };
    const othersMatch = others
      .filter(({ leftover }) => !leftover)
      .flatMap(({ volumes }) => volumes)
      .every((each) => each.template !== template || !each.claim || meetsGoal(each.claim, from));
    const change = withAccessMode({ template, from, to }, claimTemplate, goal.accessMode);
    return othersMatch && !sameShape(change.from, change.to) ? [change] : [];
  });
  return claims.length > 0 ? { when: goal.strategy === 'rebuild' ? 'first' : 'last', claims } : undefined;
}
