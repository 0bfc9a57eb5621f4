import { named } from '../../../model/cluster-state.ts';
import { clusterCommand } from '../../../model/command-line.ts';
import type { Pod, Volume } from '../../../model/objects.ts';
import { needsTurn, replacesVolume } from '../../../model/plan.ts';
import { claimNamesOf, outlivesPod, staysBehind } from '../../../model/pods.ts';
import { listOf } from '../../../model/wording.ts';
import { affinityTo, HOST_PATH, lacksNodeAffinity } from '../placement/host-paths.ts';
import type { Check, CheckInput, Verdict } from './check.ts';
import { podsToStop } from './subject.ts';

function verdictOn({ snapshot }: CheckInput, volume: Volume, replica: string): Verdict {
  const { name } = volume.metadata;
  const { namespace, name: claim = '' } = volume.spec.claimRef ?? {};
  const users = snapshot.pods.filter(
    (pod) =>
      volume.status?.phase === 'Bound' && pod.metadata.namespace === namespace && claimNamesOf(pod).includes(claim),
  );
  const nodes = [...new Set(users.flatMap(({ spec }) => spec.nodeName ?? []))];
  const lead = `PV ${name} of ${replica} is a hostPath volume with no node affinity`;
  if (nodes.length === 1) {
    return {
      severity: 'warning',
      message: `${lead}. It will get a permanent node affinity to ${nodes[0]}, so that no pod starts on an empty directory on another node.`,
      fix: `If every node has the same files at its path, add --accept ${HOST_PATH}.`,
    };
  }
  if (nodes.length > 1) {
    return {
      message: `${lead}, and pods on ${listOf(nodes)} use it. A pod that moves would find other files there.`,
      fix: 'Make sure that every node has the same files at its path, or that the pod does not need them.',
    };
  }
  const patch = JSON.stringify({ spec: { nodeAffinity: affinityTo({ metadata: { name: 'NODE' } }) } });
  return {
    message: `${lead}, and no pod shows which node has its files.`,
    fix: `Set its node affinity to that node:\n${clusterCommand(snapshot.address, 'patch', 'pv', name, '-p', patch)}`,
  };
}

export const hostPath: Check = {
  id: HOST_PATH,
  judge(subject) {
    const { plan, replicas, snapshot, settings } = subject;
    if (settings.accept.includes(HOST_PATH)) return [];
    const claims = snapshot.claims.filter(({ metadata }) => metadata.namespace === plan.namespace);
    return plan.replicas.filter(needsTurn).flatMap(({ name, volumes }) => {
      const pod = replicas.find((replica) => replica.name === name)?.pod;
      const mounted = pod ? claimNamesOf(pod) : volumes.filter(replacesVolume).map(({ claim }) => claim);
      const kept = volumes.flatMap((volume) => ('volume' in volume ? volume.volume : []));
      return [...mounted.map((claim) => named(claims, claim)?.spec.volumeName), ...kept]
        .flatMap((volume) => named(snapshot.volumes, volume) ?? [])
        .filter(lacksNodeAffinity)
        .map((volume) => verdictOn(subject, volume, name));
    });
  },
};

/** A pod's volumes that a container can write to, each with the first path that it has there. */
function writableVolumes({ spec }: Pod): { volume: NonNullable<Pod['spec']['volumes']>[number]; path: string }[] {
  const uses = [...spec.containers, ...(spec.initContainers ?? [])].flatMap(
    ({ volumeMounts = [], volumeDevices = [] }) => [
      ...volumeMounts.filter(({ readOnly }) => !readOnly).map(({ name, mountPath }) => ({ name, path: mountPath })),
      ...volumeDevices.map(({ name, devicePath }) => ({ name, path: devicePath })),
    ],
  );
  return (spec.volumes ?? []).flatMap((volume) => {
    const path = uses.find(({ name }) => name === volume.name)?.path;
    return path ? { volume, path } : [];
  });
}

function mountsLeft(pods: Pod[]): string {
  const mounts = pods
    .flatMap(writableVolumes)
    .filter(({ volume }) => staysBehind(volume))
    .map(({ volume: { hostPath: onNode, emptyDir }, path }) =>
      onNode ? `${path} (hostPath ${onNode.path})` : `${path} (${emptyDir ? 'emptyDir' : 'ephemeral'})`,
    );
  return listOf([...new Set(mounts)]);
}

const hasPersistence = (pod: Pod): boolean => writableVolumes(pod).some(({ volume }) => outlivesPod(volume));

export const noPersistentVolume: Check = {
  id: 'no-persistent-volume',
  judge(subject) {
    const pods = podsToStop(subject).filter((pod) => pod.spec.nodeName && !hasPersistence(pod));
    if (pods.length === 0) return [];
    const names = listOf(pods.map(({ metadata }) => metadata.name).sort());
    const lost = mountsLeft(pods) || "the containers' own filesystems";
    return [
      {
        message: `No persistent volume is mounted by ${names}. The files in ${lost} are lost when the pod restarts, and a rollback can't restore them.`,
        fix: 'Save that data first, unless the application can do without it.',
      },
    ];
  },
};

export const mountsLeftBehind: Check = {
  id: 'mounts-left-behind',
  judge(subject) {
    const pods = podsToStop(subject).filter(hasPersistence);
    const mounts = mountsLeft(pods);
    if (!mounts) return [];
    // Only hostPath gets a warning: the application already loses an emptyDir at every restart.
    const usesNode = pods.flatMap(writableVolumes).some(({ volume }) => volume.hostPath && staysBehind(volume));
    const message = `A replica keeps only the data on its PVCs. These are not copied: ${mounts}.`;
    return [{ severity: usesNode ? 'warning' : 'info', message, fix: '' }];
  },
};
