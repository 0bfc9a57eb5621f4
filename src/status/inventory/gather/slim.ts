import type { KubeObject, Node, Pod, PodSpec, StatefulSet } from '../../../model/objects.ts';

type Container = PodSpec['containers'][number];

const slimContainer = ({ name, resources, ports, restartPolicy }: Container): Container => ({
  name,
  resources,
  ports,
  restartPolicy,
});

/** Drops the bulk that `status` never reads, so that memory follows the number of objects and not their size. */
export function withoutUnusedFields<T extends KubeObject>(object: T): T {
  const { kind, metadata } = object;
  metadata.managedFields = undefined;
  delete metadata.annotations?.['kubectl.kubernetes.io/last-applied-configuration'];
  if (kind === 'StatefulSet' || kind === 'Deployment') {
    const { spec } = object as KubeObject as StatefulSet;
    const volumes = spec.template.spec?.volumes?.filter((volume) => volume.persistentVolumeClaim);
    spec.template = { spec: { containers: [], volumes } };
  } else if (kind === 'Pod') {
    const { spec } = object as KubeObject as Pod;
    spec.containers = spec.containers.map(slimContainer);
    spec.initContainers = spec.initContainers?.map(slimContainer);
    spec.volumes = spec.volumes?.filter((volume) => !volume.projected && !volume.configMap && !volume.secret);
  } else if (kind === 'Node') {
    delete (object as Node).status?.images;
  }
  return object;
}
