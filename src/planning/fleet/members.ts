// The workloads that `-l`, `-A` or `evacuate` selects, and the PVCs in that scope which none of them covers.
import type { SetRef } from '../../journal/lock.ts';
import { JOURNAL_SELECTOR } from '../../journal/names.ts';
import { parseJournal } from '../../journal/parse.ts';
import type { Journal } from '../../journal/record.ts';
import type { Cluster } from '../../kube/cluster.ts';
import { CLAIMS, CONFIGMAPS, CRON_JOBS, DEPLOYMENTS, PODS, STATEFULSETS, type Kind } from '../../kube/kinds.ts';
import { unlessForbidden } from '../../kube/read.ts';
import { isTemporary, KEPT_LABEL, SET_LABEL, setKey } from '../../model/marks.ts';
import type { Claim, Deployment, KubeObject, NodeSelectorRequirement, StatefulSet } from '../../model/objects.ts';
import { volumeNamesOf } from '../../model/replicas.ts';
import { matchesRequirements } from '../../model/selectors.ts';
import {
  claimAsWorkload,
  deploymentAsWorkload,
  isStatefulSet,
  kindOf,
  nameFromStored,
  storedName,
  type Workload,
  type WorkloadKind,
} from '../../model/workload.ts';
import { dropManagedFields } from '../inventory/topology.ts';
import { claimOwnerFinder, workloadNameOf, type ClaimOwner } from '../plan/owners/claim-owner.ts';

export interface FleetQuery {
  /** Absent for every namespace. */
  namespace?: string;
  selector: NodeSelectorRequirement[];
  kinds: WorkloadKind[];
  /**
   * `change` starts operations, and `change-all` also finds the PVCs that it leaves out. `follow-up` continues or
   * cleans up after earlier operations, so it takes a Deployment or a PVC only if that has a journal.
   */
  purpose: 'change' | 'change-all' | 'follow-up';
}

export interface OwnedClaim {
  claim: Claim;
  owner?: ClaimOwner;
}

export interface Fleet {
  /** StatefulSets, then Deployments, then PVCs. */
  sets: Workload[];
  /** The journals with an unfinished operation, those that were running first. */
  open: Journal[];
  /** The journals of selected Deployments and PVCs that `--include` doesn't name. */
  otherJournals: Journal[];
  otherClaims: OwnedClaim[];
}

export const setRefOf = ({ metadata: { namespace = '', name } }: StatefulSet): SetRef => ({ namespace, name });

/** Workloads with an unfinished operation come first, since they may have a replica down. */
export function inFleetOrder(open: SetRef[], others: StatefulSet[]): SetRef[] {
  const refs = [...open, ...others.map(setRefOf)].map(({ namespace, name }) => ({ namespace, name }));
  return [...new Map(refs.map((ref) => [setKey(ref.namespace, ref.name), ref])).values()];
}

const keyOf = ({ metadata: { namespace = '', name } }: KubeObject): string => setKey(namespace, storedName(name));

const journalKeyOf = ({ metadata: { namespace = '', labels } }: KubeObject): string =>
  setKey(namespace, labels?.[SET_LABEL] ?? '');

/**
 * A command that takes only StatefulSets needs no permission to list the other kinds. Without it, they are found
 * through their pods.
 */
async function readOthers(
  cluster: Cluster,
  { namespace, kinds, purpose }: FleetQuery,
  sets: StatefulSet[],
): Promise<{ deployments: Deployment[]; claims: OwnedClaim[] }> {
  async function list<T extends KubeObject>(kind: Kind<T>, isNeeded = kinds.length > 1): Promise<T[]> {
    const reading = cluster.list(kind, { namespace }, dropManagedFields);
    return isNeeded ? reading : ((await unlessForbidden(reading)) ?? []);
  }
  const needsOwners = purpose !== 'follow-up';
  const [deployments, claims, pods, cronJobs] = await Promise.all([
    list(DEPLOYMENTS),
    list(CLAIMS),
    needsOwners ? list(PODS) : [],
    needsOwners ? list(CRON_JOBS, false) : [],
  ]);
  const ownerOf = claimOwnerFinder({ sets, deployments, pods, cronJobs });
  const lasting = claims.filter((claim) => !isTemporary(claim) && !claim.metadata.deletionTimestamp);
  return { deployments, claims: lasting.map((claim) => ({ claim, owner: ownerOf(claim) })) };
}

export async function readFleet(cluster: Cluster, query: FleetQuery): Promise<Fleet> {
  const { namespace, selector, kinds, purpose } = query;
  const [sets, configMaps] = await Promise.all([
    cluster.list(STATEFULSETS, { namespace }),
    cluster.list(CONFIGMAPS, { namespace, labelSelector: JOURNAL_SELECTOR }),
  ]);
  const nameOfJournal = ({ metadata }: KubeObject): string => nameFromStored(metadata.labels?.[SET_LABEL] ?? '');
  const needsOthers =
    kinds.length > 1 || purpose === 'change-all' || configMaps.some((each) => !isStatefulSet(nameOfJournal(each)));
  const { deployments = [], claims = [] } = needsOthers ? await readOthers(cluster, query, sets) : {};

  const isPicked = (object: KubeObject | undefined): boolean => matchesRequirements(selector, object?.metadata.labels);
  const isIncluded = (name: string): boolean => kinds.includes(kindOf(name));
  const ofDeployments = deployments.map(deploymentAsWorkload);
  const ofClaims = claims.map(({ claim }) => claimAsWorkload(claim));
  const byKey = new Map([...sets, ...ofDeployments, ...ofClaims].map((set) => [keyOf(set), set]));

  const journals = configMaps.flatMap((configMap) => {
    const set = byKey.get(journalKeyOf(configMap));
    if (set && !isPicked(set)) return [];
    try {
      const journal = parseJournal(configMap);
      return set || (journal.operation && isPicked(journal.savedManifest)) ? [journal] : [];
    } catch (error) {
      // A corrupt journal whose workload is gone, or isn't included, must not block the work on the others.
      if (set && isIncluded(set.metadata.name)) throw error;
      return [];
    }
  });
  const isIdle = ({ operation }: Journal): number => Number(operation?.state !== 'running');
  const open = journals.filter(({ name, operation }) => operation && isIncluded(name));

  const withJournal = new Set(configMaps.map(journalKeyOf));
  const others =
    purpose === 'follow-up'
      ? [...ofDeployments, ...ofClaims].filter((set) => withJournal.has(keyOf(set)))
      : [
          ...ofDeployments.filter((set) => volumeNamesOf(set).length > 0),
          ...ofClaims.filter((_, index) => !claims[index]?.owner),
        ];
  const members = [...sets, ...others].filter((set) => isPicked(set) && isIncluded(set.metadata.name));

  const memberKeys = new Set(members.map(keyOf));
  function isLeft({ claim, owner }: OwnedClaim): boolean {
    const name = workloadNameOf(claim, owner);
    if (name === undefined) return isPicked(claim);
    const key = setKey(claim.metadata.namespace ?? '', storedName(name));
    // No command changes the PVC of a volumeClaimTemplate that was removed.
    if (isStatefulSet(name)) return memberKeys.has(key) && claim.metadata.labels?.[KEPT_LABEL] !== undefined;
    return !memberKeys.has(key) && isPicked(byKey.get(key) ?? claim);
  }
  return {
    sets: members,
    open: open.sort((a, b) => isIdle(a) - isIdle(b)),
    otherJournals: journals.filter(({ name }) => !isIncluded(name)),
    otherClaims: purpose === 'change-all' ? claims.filter(isLeft) : [],
  };
}
