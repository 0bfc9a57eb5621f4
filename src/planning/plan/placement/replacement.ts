import type { Pod, PodSpec, StatefulSet } from '../../../model/objects.ts';
import { revisionOf } from '../../../model/pods.ts';
import { replicaPod } from '../../../model/replica-pod.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { applyPin, type Pin } from './pin.ts';
import type { Container } from './requests.ts';

/** The template's containers with the requests that admission will fill in, and those that it will inject. */
function admitted(declared: Container[] = [], live: Container[] = []): Container[] {
  const own = declared.map((container): Container => {
    const { requests, limits } = container.resources ?? {};
    const defaults = live.find(({ name }) => name === container.name)?.resources?.requests;
    return { ...container, resources: { requests: { ...defaults, ...limits, ...requests } } };
  });
  const names = live.map(({ name }) => name);
  const injected = live.filter(({ name }) => !declared.some((container) => container.name === name));
  return [...own, ...injected].sort((a, b) => names.indexOf(a.name) - names.indexOf(b.name));
}

const isCurrent = (pod: Pod, { metadata, status }: StatefulSet): boolean =>
  status?.observedGeneration === metadata.generation && revisionOf(pod) === status?.updateRevision;

/**
 * The pod that the controller would make for an ordinal. Admission changes pods (sidecars, default requests,
 * a runtime's overhead, a namespace's node selector), and the replica's present pod shows how.
 */
export function replacementOf(set: StatefulSet, ordinal: number, live?: Pod, pin?: Pin): Pod {
  const { metadata, spec: declared } = replicaPod(
    set,
    ordinal,
    live && !isStatefulSet(set.metadata.name) ? [live] : [],
  );
  const spec: PodSpec = {
    ...(live && isCurrent(live, set) ? live.spec : declared),
    nodeName: undefined,
    overhead: live?.spec.overhead,
    containers: admitted(declared.containers, live?.spec.containers),
    initContainers: admitted(declared.initContainers, live?.spec.initContainers),
    // An ephemeral volume is deleted with its pod, so it doesn't restrict where the next pod runs.
    volumes: declared.volumes?.filter((volume) => !volume.ephemeral),
  };
  if (!pin) return { metadata, spec };
  const labels = { ...metadata.labels, 'controller-revision-hash': 'pinned' };
  return { metadata: { ...metadata, labels }, spec: applyPin(spec, pin) };
}
