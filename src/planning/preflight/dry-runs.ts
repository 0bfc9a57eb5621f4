import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { CLAIMS, NETWORK_POLICIES, PODS, SECRETS, SNAPSHOTS, type Kind } from '../../kube/kinds.ts';
import { claimIn, type ClusterState } from '../../model/cluster-state.ts';
import { refusal, type Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import type { Claim, KubeObject, Pod } from '../../model/objects.ts';
import { changesInPlace, isStaged, volumesOf, type Plan, type VolumePlan } from '../../model/plan.ts';
import { TRAITS } from '../../model/volume-methods.ts';
import { copiesOf, preemptionFindings } from '../../mover/spec/copies.ts';
import { TRACKER } from '../../mover/spec/names.ts';
import { stagingClaim } from '../../mover/spec/staging-claim.ts';
import { volumeSnapshot } from '../../mover/spec/volume-snapshot.ts';
import { previewMovers, previewOperation } from './mover-preview.ts';
import { alterationFindings } from './rehearsal/swap.ts';

interface Trial {
  what: string;
  send(): Promise<unknown>;
  /** A PVC that must come out of admission as it went in. */
  claim?: Claim;
  /** What to do if it is refused. */
  fix?: string;
}

const PREVIEWED: Record<string, [Kind, string]> = {
  Pod: [PODS, 'a mover pod'],
  VolumeSnapshot: [SNAPSHOTS, 'a VolumeSnapshot'],
  Secret: [SECRETS, "the Secret with the movers' keys"],
  NetworkPolicy: [NETWORK_POLICIES, "the movers' NetworkPolicy"],
};

const TRACKER_TRIAL = {
  what: 'the mover pod that --track-writes needs',
  fix: "It mounts the node's /sys/kernel/tracing/instances as a hostPath, in a container that runs as root. Allow that for the run, which takes the privileged Pod Security level, or leave out --track-writes.",
};

const ADMISSION_FIX =
  'Change the quota, limit or policy that it names. If it only requires labels, add them with --mover-template.';

function claimTrials(cluster: Cluster, snapshot: ClusterState, volume: VolumePlan): Trial[] {
  const claim = claimIn(snapshot, volume.claim);
  if (!claim || !changesInPlace(volume)) return [];
  const { size, attributesClass = null } = volume.to;
  const spec = {
    ...(volume.action === 'expand' && { resources: { requests: { storage: size } } }),
    ...(attributesClass !== (volume.from.attributesClass ?? null) && { volumeAttributesClassName: attributesClass }),
  };
  return [
    {
      what: `the change of PVC ${volume.claim}`,
      send: () => cluster.patch(CLAIMS, claim.metadata, { spec }, { dryRun: true }),
    },
  ];
}

function previewStorage(snapshot: ClusterState, plan: Plan, settings: Settings, volumes: VolumePlan[]): KubeObject[] {
  const operation = previewOperation(plan, settings);
  const staging = volumes.filter(isStaged).flatMap(({ claim: name, to }) => {
    const claim = claimIn(snapshot, name);
    return claim ? [stagingClaim(operation, claim, to)] : [];
  });
  const [taken] = [
    ...volumes.filter(({ action }) => TRAITS[action].abilities.includes('snapshot')),
    ...(plan.backups ?? []),
  ];
  return [...staging, ...(taken ? [volumeSnapshot(operation, plan.namespace, taken, 'preview')] : [])];
}

/** Asks the API server, by dry runs, whether admission would allow what a plan creates and changes outside its turns. */
export async function dryRunFindings(
  cluster: Cluster,
  snapshot: ClusterState,
  plan: Plan,
  settings: Settings,
): Promise<Finding[]> {
  const distinctVolumes = new Map(
    volumesOf(plan).map((volume) => [JSON.stringify([volume.template, volume.action, volume.from, volume.to]), volume]),
  );
  const trials: Trial[] = [
    ...[...distinctVolumes.values()].flatMap((volume) => claimTrials(cluster, snapshot, volume)),
    ...[
      ...previewStorage(snapshot, plan, settings, [...distinctVolumes.values()]),
      ...(await previewMovers(cluster, snapshot, plan, settings)),
    ].map((object) => {
      const [kind, what] = PREVIEWED[object.kind ?? ''] ?? [CLAIMS, 'the staging PVC of a new volume'];
      const claim = kind === CLAIMS ? (object as Claim) : undefined;
      const send = (): Promise<unknown> => cluster.create(kind, object, { dryRun: true });
      const hasTracker = kind === PODS && (object as Pod).spec.initContainers?.some(({ name }) => name === TRACKER);
      return hasTracker ? { ...TRACKER_TRIAL, send } : { what, claim, send };
    }),
  ];
  const applications = copiesOf(snapshot, plan).map(({ application }) => application);
  const results = await Promise.all(
    trials.map(async ({ what, send, claim, fix = ADMISSION_FIX }) => {
      try {
        const admitted = (await send()) as KubeObject;
        if (claim) return { what, findings: alterationFindings(claim, admitted as Claim, what) };
        return { what, findings: admitted.kind === 'Pod' ? preemptionFindings(admitted as Pod, applications) : [] };
      } catch (error) {
        if (!isApiError(error)) throw error;
        const message = `The API server would refuse ${what}: ${error.message}`;
        return { what, isRefused: true, findings: [refusal('admission', message, fix)] };
      }
    }),
  );
  // Objects of one kind that are all refused, or all altered, are reported once.
  const distinct = new Map(
    results.flatMap(({ what, isRefused, findings }) => findings.map((each) => [`${what} ${isRefused}`, each] as const)),
  );
  return [...distinct.values()];
}
