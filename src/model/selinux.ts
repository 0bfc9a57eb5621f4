import type { Node, PodSpec } from './objects.ts';
import { usersOf } from './pods.ts';

type SeLinuxOptions = NonNullable<PodSpec['securityContext']>['seLinuxOptions'];

/** A mover with other options would relabel the volume, and lock the application out. */
export const seLinuxOptionsOf = (application: PodSpec, template: string): SeLinuxOptions =>
  usersOf(application, template)[0]?.securityContext?.seLinuxOptions ?? application.securityContext?.seLinuxOptions;

/** A Node doesn't say so itself. These systems enforce by default, and Node Feature Discovery labels the others. */
function isKnownToEnforce({ metadata: { labels = {} }, status }: Node): boolean {
  return (
    /Bottlerocket|CoreOS/i.test(status?.nodeInfo?.osImage ?? '') ||
    labels['eks.amazonaws.com/compute-type'] === 'auto' ||
    labels['feature.node.kubernetes.io/selinux.enabled'] === 'true'
  );
}

/** With no level of its own, each pod gets a random one from the runtime, and a second mount relabels the volume. */
export const wouldBeRelabelled = (application: PodSpec, template: string, node: Node | undefined): boolean =>
  node !== undefined && isKnownToEnforce(node) && !seLinuxOptionsOf(application, template)?.level;
