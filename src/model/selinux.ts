import type { Node, PodSpec } from './objects.ts';
import { containersWritingTo } from './pods.ts';

type SeLinuxOptions = NonNullable<PodSpec['securityContext']>['seLinuxOptions'];

/**
 * The application's SELinux options. A mover with other options would relabel the volume, and lock the application out.
 */
export const seLinuxOptionsOf = (application: PodSpec, template: string): SeLinuxOptions =>
  containersWritingTo(application, template)[0]?.securityContext?.seLinuxOptions ??
  application.securityContext?.seLinuxOptions;

/**
 * A Node doesn't report whether it enforces SELinux. These systems do by default, and Node Feature Discovery labels
 * others.
 */
function isKnownToEnforce({ metadata: { labels = {} }, status }: Node): boolean {
  return (
    /Bottlerocket|CoreOS/i.test(status?.nodeInfo?.osImage ?? '') ||
    labels['eks.amazonaws.com/compute-type'] === 'auto' ||
    labels['feature.node.kubernetes.io/selinux.enabled'] === 'true'
  );
}

/** A pod that sets no SELinux level gets a random one from the runtime, so a second pod's mount relabels the volume. */
export const wouldBeRelabelled = (application: PodSpec, template: string, node: Node | undefined): boolean =>
  node !== undefined && isKnownToEnforce(node) && !seLinuxOptionsOf(application, template)?.level;
