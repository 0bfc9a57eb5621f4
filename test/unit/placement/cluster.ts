import { replicasOf } from '../../../src/model/replicas.ts';
import { placeReplicas } from '../../../src/planning/plan/placement/place.ts';
import { HOSTNAME, ZONE } from '../../../src/planning/plan/placement/zones.ts';

// Small clusters to plan in. A node called `a1` is in zone-a.

export const DRIVER = 'disk.test';
export const address = { namespace: 'prod', connectionFlags: [] };

export function node(name, { labels, spec, allocatable, ready = 'True', kubelet = 'v1.34.3', annotations } = {}) {
  return {
    metadata: { name, annotations, labels: { [HOSTNAME]: name, [ZONE]: `zone-${name[0]}`, ...labels } },
    spec,
    status: {
      allocatable: { cpu: '4', memory: '8Gi', pods: '110', ...allocatable },
      conditions: [{ type: 'Ready', status: ready }],
      nodeInfo: { kubeletVersion: kubelet },
    },
  };
}

export const pool = (name, ...names) => names.map((each) => node(each, { labels: { pool: name } }));
export const within = (key, ...values) => ({ key, operator: 'In', values });
export const affinityTo = (...matchExpressions) => ({ required: { nodeSelectorTerms: [{ matchExpressions }] } });
export const asking = (requests) => ({ containers: [{ name: 'main', resources: { requests } }] });
export const apartBy = (topologyKey) => ({
  affinity: {
    podAntiAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey, labelSelector: { matchLabels: { app: 'db' } } }],
    },
  },
});

export function pod(name, nodeName, spec = {}, kind = 'ReplicaSet') {
  const [owner] = name.split('-');
  const ownerReferences =
    kind === 'none' ? [] : [{ apiVersion: 'apps/v1', kind, controller: true, name: owner, uid: owner }];
  return {
    metadata: { name, namespace: 'prod', ownerReferences },
    spec: { nodeName, containers: [{ name: 'main' }], ...spec },
  };
}

/** `zone-a` and `zone-a+zone-b` are zonal and regional disks, `local:a1` a local one, `any` a network volume. */
export function volume(name, place) {
  const affinity = place.startsWith('local:') ? within(HOSTNAME, place.slice(6)) : within(ZONE, ...place.split('+'));
  return {
    metadata: { name: `pv-${name}` },
    spec: {
      csi: { driver: DRIVER, volumeHandle: name },
      claimRef: { namespace: 'prod', name },
      nodeAffinity: place === 'any' ? undefined : affinityTo(affinity),
    },
  };
}

/**
 * StatefulSet `db`. Each replica is `NODE [DISK]`, where NODE may be `pending` or `absent`.
 * A disk is in its node's zone unless stated.
 */
export function clusterOf({ nodes, replicas, spec = {}, pods = [], csiNodes = [], classes = [], volumes = [] }) {
  const containers = [{ name: 'main', volumeMounts: [{ name: 'data', mountPath: '/data' }] }];
  const template = { metadata: { labels: { app: 'db' } }, spec: { containers, ...spec } };
  const parts = replicas.map((text, ordinal) => {
    const [host, place = `zone-${host[0]}`] = text.split(' ');
    return { host, place, name: `db-${ordinal}`, claim: `data-db-${ordinal}` };
  });
  const running = parts.filter(({ host }) => host !== 'absent');
  return {
    address,
    serverVersion: 'v1.34.3',
    unreadable: [],
    namespaces: [],
    nodes,
    csiNodes,
    set: {
      metadata: { name: 'db', namespace: 'prod' },
      spec: {
        replicas: running.length,
        selector: { matchLabels: { app: 'db' } },
        template,
        volumeClaimTemplates: [{ metadata: { name: 'data' } }],
      },
    },
    classes: [{ metadata: { name: 'standard' }, provisioner: DRIVER }, ...classes],
    pods: [
      ...running.map(({ host, name, claim }) => {
        const mounts = [{ name: 'data', persistentVolumeClaim: { claimName: claim } }, ...(spec.volumes ?? [])];
        const made = pod(
          name,
          host === 'pending' ? undefined : host,
          { ...template.spec, volumes: mounts },
          'StatefulSet',
        );
        return { ...made, metadata: { ...made.metadata, labels: template.metadata.labels } };
      }),
      ...pods,
    ],
    claims: parts.map(({ claim }) => ({
      metadata: { name: claim, namespace: 'prod' },
      spec: { storageClassName: 'standard', volumeName: `pv-${claim}` },
    })),
    volumes: [...parts.map(({ claim, place }) => volume(claim, place)), ...volumes],
  };
}

/** Plans a relocation, highest ordinal first unless `order` says otherwise. */
export function place(
  snapshot,
  where,
  { goal, allowCopy = false, accept = [], fresh = new Map(), order, ...more } = {},
) {
  const all = replicasOf(snapshot.set, snapshot);
  const placement = placeReplicas({
    snapshot,
    goal: { command: 'relocate', where, ...goal },
    settings: { allowCopy, accept },
    replicas: order ? order.map((ordinal) => all[ordinal]) : all.toReversed(),
    fresh,
    ...more,
  });
  const { moves, findings } = placement;
  return {
    ...placement,
    /** Each replica's new node, with `+copy` where its data is copied, or `-`. */
    to: all.map(({ ordinal }) =>
      moves.has(ordinal) ? moves.get(ordinal).node + (moves.get(ordinal).copies.length ? '+copy' : '') : '-',
    ),
    errors: findings.filter(({ severity }) => severity === 'error').map(({ id }) => id),
    said: (id) =>
      findings
        .filter((each) => each.id === id)
        .map(({ message, fix }) => `${message}\n${fix}`)
        .join('\n'),
  };
}
