import { pathOf, tolerate } from '../../scripts/sandbox/api.ts';
import type { KubeObject, Node } from '../../src/model/objects.ts';
import type { World } from './world.ts';

const NAMESPACED = [
  'pods',
  'persistentvolumeclaims',
  'statefulsets',
  'secrets',
  'configmaps',
  'services',
  'networkpolicies',
  'volumesnapshots',
];
const PASSING_MARKS = [
  'volume.alpha.kubernetes.io/pre-resize-capacity',
  'sts-storage/held',
  'sts-storage/nudge',
  'sts-storage/epoch',
  'sts-storage/field-managers',
  'sts-storage/former-strategy',
  'sts-storage/cordoned-by',
  'sts-storage/guarded-by',
];
const AUTOSCALER_MARKS = ['karpenter.sh/do-not-disrupt', 'cluster-autoscaler.kubernetes.io/scale-down-disabled'];

function marksOn(resource: string, { metadata }: KubeObject): string[] {
  const { name, labels = {}, annotations = {}, finalizers = [], ownerReferences = [] } = metadata;
  const isTemporary = 'sts-storage/operation' in labels && labels['sts-storage/role'] !== 'journal';
  return [
    ...(isTemporary ? ['is temporary'] : []),
    ...finalizers.filter((each) => each.startsWith('sts-storage/')).map((each) => `has the finalizer ${each}`),
    ...ownerReferences.filter((each) => each.name.startsWith('sts-storage-')).map(() => 'is owned by the journal'),
    ...PASSING_MARKS.filter((each) => each in annotations).map((each) => `has the annotation ${each}`),
  ].map((mark) => `${resource}/${name} ${mark}`);
}

const OF_RUNNERS = 'labelSelector=sts-storage/run';

/** The ClusterRoles of the runners and watchdogs that work in this world. Each owns the rest of its objects. */
export async function runnerRoles({ api, namespace }: World): Promise<KubeObject[]> {
  const roles = await api.list(`${pathOf('clusterroles')}?${OF_RUNNERS}`);
  return roles.filter(
    ({ metadata: { annotations = {} } }) =>
      annotations['sts-storage/statefulsets']?.includes(`"${namespace}/`) ||
      annotations['sts-storage/owner']?.startsWith(`${namespace}/`),
  );
}

/** What a finished run should have taken away again, in words. */
export async function leftovers(world: World): Promise<string[]> {
  const { api, namespace } = world;
  const found = await Promise.all(
    NAMESPACED.map(async (resource) =>
      ((await api.list(pathOf(resource, namespace)).catch(tolerate(404))) ?? []).flatMap((each) =>
        marksOn(resource, each),
      ),
    ),
  );
  const onNodes = (await api.list<Node>(pathOf('nodes'))).flatMap((node) => {
    const { name, annotations = {} } = node.metadata;
    // Other tests may be at work on a shared node.
    if (!world.ownNodes.includes(name)) {
      return PASSING_MARKS.filter((mark) => annotations[mark]?.includes(`${namespace}/`)).map(
        (mark) => `nodes/${name} has ${mark}`,
      );
    }
    const cordon = node.spec?.unschedulable && !world.cordoned.has(name) ? [`nodes/${name} is cordoned`] : [];
    const guards = AUTOSCALER_MARKS.filter((mark) => mark in annotations).map((mark) => `nodes/${name} has ${mark}`);
    return [...marksOn('nodes', node), ...cordon, ...guards];
  });
  const onVolumes = world.watcher.ownVolumes().flatMap((volume) => marksOn('persistentvolumes', volume));
  const runners = [...(await runnerRoles(world)), ...(await api.list(`${pathOf('roles', namespace)}?${OF_RUNNERS}`))];
  return [...found.flat(), ...onNodes, ...onVolumes, ...runners.map(({ metadata }) => `${metadata.name} has rights`)];
}
