import { staticBindingOf, toStaticBinding, type StaticBinding } from '../../model/binding.ts';
import { named, type ClusterState } from '../../model/cluster-state.ts';
import type { Goal } from '../../model/goal.ts';
import type { Claim, ClaimTemplate } from '../../model/objects.ts';
import type { TemplatePlan, VolumeShape } from '../../model/plan.ts';
import { bytesOf } from '../../model/quantity.ts';
import { accessModeOf, classOf, classOfVolume, templatesOf, type Replica } from '../../model/replicas.ts';
import { matchesSelector } from '../../model/selectors.ts';
import { hasProvisioner } from '../../model/static-volumes.ts';
import { actualShapeOf, sameShape, requestedShapeOf, withAccessMode, withClass, type VolumeTarget } from './volumes.ts';

interface TemplateRequest {
  snapshot: ClusterState;
  goal: Goal;
  /** By volume name. */
  targets: Map<string, VolumeTarget>;
  /** The replicas that this run leaves out. */
  others: Replica[];
  /** The names of the PVs that this run replaces. */
  left: string[];
}

export const templateShapeOf = (template: ClaimTemplate): VolumeShape => ({
  ...requestedShapeOf(template),
  binding: staticBindingOf(template),
});

/** Drops a selector or volumeName that would leave new PVCs Pending: provisioners reject selectors, and a replaced PV can't be bound. */
function bindingAfter(
  template: ClaimTemplate,
  { snapshot, left }: TemplateRequest,
  toClass: string | undefined,
): StaticBinding | undefined {
  const { selector, volumeName } = template.spec ?? {};
  if (toClass !== undefined && toClass !== classOf(template)) return undefined;
  const isProvisioning = toClass !== undefined && hasProvisioner(named(snapshot.classes, toClass));
  const isStillOfUse = snapshot.volumes.some(
    (volume) => classOfVolume(volume) === toClass && matchesSelector(selector, volume.metadata.labels),
  );
  return toStaticBinding({
    selector: isProvisioning && !isStillOfUse ? undefined : selector,
    volumeName: left.includes(volumeName ?? '') ? undefined : volumeName,
  });
}

/** A volumeClaimTemplate is changed only by the run after which all replicas match it. */
export function planTemplate(request: TemplateRequest): TemplatePlan | undefined {
  const { snapshot, goal, targets, others } = request;
  if (goal.claimsOnly) return undefined;

  const meetsGoal = (claim: Claim, template: VolumeShape, target: VolumeTarget): boolean => {
    const { size } = target;
    const shape = actualShapeOf(claim);
    const growing = bytesOf(size) >= bytesOf(template.size);
    const sized =
      size === undefined || (growing ? bytesOf(shape.size) >= bytesOf(size) : bytesOf(shape.size) <= bytesOf(size));
    return (
      sized &&
      (target.accessMode === undefined || target.accessMode === accessModeOf(claim)) &&
      (target.storageClass ?? shape.storageClass) === shape.storageClass &&
      (target.attributesClass ?? shape.attributesClass) === shape.attributesClass
    );
  };

  const claims = templatesOf(snapshot.set).flatMap((claimTemplate) => {
    const template = claimTemplate.metadata?.name ?? '';
    const from = templateShapeOf(claimTemplate);
    const unchanged = { ...from, binding: bindingAfter(claimTemplate, request, undefined) };
    const onlyUnbound = sameShape(from, unchanged) ? [] : [{ template, from, to: unchanged }];
    const target = targets.get(template);
    if (!target) return onlyUnbound;
    const { size, fromClass } = target;
    if (fromClass !== undefined && (from.storageClass ?? fromClass) !== fromClass) return onlyUnbound;
    const to = {
      ...withClass(from, target.storageClass, snapshot.classes),
      ...(size !== undefined && bytesOf(size) !== bytesOf(from.size) && { size }),
      ...(target.attributesClass !== undefined && { attributesClass: target.attributesClass }),
      binding: bindingAfter(claimTemplate, request, target.storageClass),
    };
    const othersMatch = others
      .filter(({ leftover }) => !leftover)
      .flatMap(({ volumes }) => volumes)
      .every((each) => each.template !== template || !each.claim || meetsGoal(each.claim, from, target));
    const change = withAccessMode({ template, from, to }, claimTemplate, target.accessMode);
    return othersMatch && !sameShape(change.from, change.to) ? [change] : onlyUnbound;
  });
  return claims.length > 0 ? { when: 'last', claims } : undefined;
}
