// Decides which PV goes to which PVC of the new name.
import { named } from '../../../model/cluster-state.ts';
import { pluginCommand } from '../../../model/command-line.ts';
import { notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import type { Claim, KubeObject, PodSpec } from '../../../model/objects.ts';
import { isReady } from '../../../model/pods.ts';
import { describeTarget, hasPods, type RenamePlan, type VolumeMove } from '../../../model/rename.ts';
import { accessModeOf, classOf, requestOf } from '../../../model/replicas.ts';
import { claimFromTemplate } from '../../../model/template-claim.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet, kindOf, objectNameOf } from '../../../model/workload.ts';
import { pruneGuard } from '../owners/prune.ts';
import { isBound } from '../renames.ts';
import { claimFor, newClaim, newWorkload, savedClaimOf, savedManifestOf } from './manifests.ts';
import {
  asSet,
  claimNameAt,
  claimsOf,
  firstOrdinalOf,
  otherUsersOf,
  ownPodsOf,
  podSpecOf,
  podVolumesOf,
  type PodVolume,
  type RenameSide,
  type RenameSides,
} from './sides.ts';

/** The label `controller-revision-hash` adds 11 characters to the name, and a label's value may have 63. */
const LONGEST_SET_NAME = 52;

export const impossible = (message: string, fix = ''): Finding => refusal('rename-impossible', message, fix);

function kindRefusals({ source, target, connectionFlags }: RenameSides): Finding[] {
  const [from, to] = [describeTarget(source), describeTarget(target)];
  if (hasPods(source) && !hasPods(target))
    return [impossible(`${from} can't become a PVC.`, 'Give the new name of a StatefulSet or a Deployment.')];
  const users = hasPods(source) ? [] : otherUsersOf(source, objectNameOf(source.name));
  if (users[0]) {
    const { label, name } = users[0];
    const address = { namespace: source.namespace, connectionFlags };
    const fix = name
      ? `Rename that workload, and its PVCs with it:\n${pluginCommand(address, 'rename', name, 'NEW')}`
      : 'Delete it first, or make it mount another PVC.';
    return [impossible(`${from} is used by ${label}.`, fix)];
  }
  if (target.workload || !hasPods(target)) return [];
  const becomesSet = kindOf(source.name) === 'deployment' && isStatefulSet(target.name);
  if (kindOf(source.name) !== kindOf(target.name) && !becomesSet)
    return [
      impossible(`${to} doesn't exist, and can't be created from ${from}.`, 'Deploy it first, with no replicas.'),
    ];
  if (isStatefulSet(target.name) && (target.name.length > LONGEST_SET_NAME || target.name.includes('.'))) {
    const message = `${to} could create no pods: the name may have at most ${LONGEST_SET_NAME} characters, and no dot.`;
    return [impossible(message, 'Choose another name.')];
  }
  return [];
}

/** Within a namespace, a PVC that is mounted by name stays as it is if the new workload or anything else mounts it too. */
function staysInPlace({ source, target }: RenameSides, volume: PodVolume): boolean {
  if (!('claimName' in volume) || source.namespace !== target.namespace || !hasPods(source)) return false;
  const users = otherUsersOf(source, volume.claimName);
  return target.workload ? users.some(({ name }) => name === target.name) : users.length > 0;
}

/** Pairs volumes by --volume, then by name. If one is left on each side, those two belong together. */
function pairVolumes(
  old: PodVolume[],
  next: PodVolume[],
  given: Record<string, string>,
): { pairs: [PodVolume, PodVolume][]; unpaired: PodVolume[] } {
  const [unpaired, free, pairs] = [new Set(old), new Set(next), [] as [PodVolume, PodVolume][]];
  function pairBy(matches: (one: PodVolume, other: PodVolume) => boolean): void {
    for (const one of unpaired) {
      const other = free.values().find((each) => matches(one, each));
      if (!other) continue;
      pairs.push([one, other]);
      unpaired.delete(one);
      free.delete(other);
    }
  }
  pairBy((one, other) => given[one.name] === other.name);
  pairBy((one, other) => one.name === other.name);
  pairBy(() => unpaired.size === 1 && free.size === 1);
  return { pairs, unpaired: [...unpaired] };
}

/** The new PVC. One that the new workload's chart has created keeps its metadata, so that it stays the chart's. */
function targetClaimFor(old: Claim, target: RenameSide, volume: PodVolume, name: string, index: number): Claim {
  const present = named(target.claims, name);
  if (present) {
    const annotations = { ...present.metadata.annotations, ...pruneGuard(present) };
    return claimFor(old, { ...present.metadata, annotations });
  }
  const own =
    'template' in volume && target.workload
      ? claimFromTemplate(asSet(target.workload), volume.template, firstOrdinalOf(target.workload) + index).metadata
      : undefined;
  return newClaim(old, target.namespace, name, own);
}

const subPathsOf = ({ containers, initContainers = [] }: PodSpec, volume: string): string[] => [
  ...new Set(
    [...containers, ...initContainers]
      .flatMap(({ volumeMounts = [] }) => volumeMounts)
      .filter(({ name }) => name === volume)
      .map(({ subPath, subPathExpr }) => subPath ?? subPathExpr ?? ''),
  ),
];

/** Whether the new pods would look for their files in another directory of the volume. */
function subPathFindings({ source, target }: RenameSides, old: PodVolume, next: PodVolume): Finding[] {
  if (!source.workload) return [];
  const [before, after] = [
    subPathsOf(podSpecOf(source.workload), old.name),
    subPathsOf(podSpecOf(target.workload), next.name),
  ];
  const nameVariables = podSpecOf(source.workload)
    .containers.flatMap(({ env = [] }) => env)
    .filter(({ valueFrom }) => /^metadata\.name(space)?$/.test(valueFrom?.fieldRef?.fieldPath ?? ''));
  const byName = before.find(
    (path) => isStatefulSet(source.name) && nameVariables.some(({ name }) => path.includes(`$(${name})`)),
  );
  const differs = before.length > 0 && after.length > 0 && !after.some((path) => before.includes(path));
  if (!byName && !differs) return [];
  const show = (paths: string[]): string => listOf(paths.map((path) => (path ? `the subPath ${path}` : 'its root')));
  const message = byName
    ? `The subPath ${byName} of volume "${old.name}" depends on the pod's name, so the new pods would start in an empty directory.`
    : `The old pods mount ${show(before)} of volume "${old.name}", and the new ones ${show(after)}, so they may not find their files.`;
  return [
    refusal('starts-empty', message, 'Deploy the new workload so that it mounts the directory that has the files.'),
  ];
}

/** What the new workload's own manifest asks for, and the PVs don't have. */
function shapeFindings(target: RenameSide, volume: PodVolume, old: Claim): Finding[] {
  const wanted = 'template' in volume ? volume.template : named(target.claims, volume.claimName);
  if (!wanted || !hasPods(target)) return [];
  const [mode, oldMode] = [wanted.spec?.volumeMode ?? 'Filesystem', old.spec.volumeMode ?? 'Filesystem'];
  if (mode !== oldMode)
    return [refusal('volume-mode', `Volume "${volume.name}" is ${mode}, and ${old.metadata.name} is ${oldMode}.`, '')];
  const differences = [
    classOf(wanted) !== undefined && classOf(wanted) !== classOf(old) && `StorageClass ${classOf(old) || 'none'}`,
    requestOf(wanted) !== requestOf(old) && `size ${old.spec.resources?.requests?.storage}`,
    accessModeOf(wanted) !== accessModeOf(old) && `access mode ${accessModeOf(old)}`,
  ].filter(Boolean);
  if (differences.length === 0) return [];
  const message = `The data comes with its ${differences.join(' and ')}, which is not what ${describeTarget(target)} asks for in volume "${volume.name}".`;
  const fix =
    'template' in volume
      ? 'The volumeClaimTemplate applies only to replicas that are added later.'
      : "Change the PVC's manifest or Helm values to match, or the next deploy will fail.";
  return [warning('source-outdated', message, fix)];
}

function movesOf(sides: RenameSides, old: PodVolume, next: PodVolume): { moves: VolumeMove[]; findings: Finding[] } {
  const { source, target, topology } = sides;
  const [moves, findings] = [[] as VolumeMove[], subPathFindings(sides, old, next)];
  const sizeOf = ({ spec }: Claim): string => named(topology.volumes, spec.volumeName)?.spec.capacity?.storage ?? '0';
  if ('claimName' in old && 'template' in next && (source.workload?.spec.replicas ?? 1) > 1) {
    const message = `The pods of ${describeTarget(source)} share the PVC ${old.claimName}, which can become only one replica's.`;
    findings.push(impossible(message, 'Scale it to one replica first.'));
  }
  for (const { index, claim } of claimsOf(source, old)) {
    const name = claimNameAt(target, next, index);
    if (!isBound(claim)) {
      findings.push(notice('claim-not-bound', `PVC ${claim.metadata.name} has no PV, so it is left as it is.`, ''));
    } else if (!name) {
      const message = `${describeTarget(target)} has no PVC that could take the PV of ${claim.metadata.name}.`;
      findings.push(impossible(message, 'If no replica needs that PVC any more, delete it with cleanup --leftovers.'));
    } else {
      const present = named(target.claims, name);
      const replaced =
        present && isBound(present)
          ? { volume: present.spec.volumeName ?? '', size: sizeOf(present), claim: savedClaimOf(present) }
          : undefined;
      const to = targetClaimFor(claim, target, next, name, index);
      moves.push({
        volume: claim.spec.volumeName ?? '',
        size: sizeOf(claim),
        from: savedClaimOf(claim),
        to,
        replaced,
      });
    }
  }
  return { moves, findings: [...findings, ...(moves[0] ? shapeFindings(target, next, moves[0].from) : [])] };
}

/** The PVCs that the new pods would mount, and that get no PV of the old workload. */
function otherDataFindings(target: RenameSide, replicas: number, volumes: PodVolume[], moves: VolumeMove[]): Finding[] {
  const indexes = Array.from({ length: replicas }, (_, index) => index);
  const names = volumes
    .flatMap((volume) => indexes.flatMap((index) => claimNameAt(target, volume, index) ?? []))
    .filter((name) => !moves.some(({ to }) => to.metadata.name === name));
  if (names.length === 0) return [];
  const message = `${describeTarget(target)} would also start on ${listOf(names)}, which gets none of the old data.`;
  return [refusal('starts-empty', message, 'Give both workloads the same volumes and the same number of replicas.')];
}

/** A PVC that keeps its name stays in its Helm release, although the new pods mount it. */
function uninstallFindings({ workload, claims }: RenameSide, staying: string[]): Finding[] {
  const releaseOf = (object?: KubeObject): string | undefined =>
    object?.metadata.annotations?.['meta.helm.sh/release-name'];
  const release = releaseOf(workload);
  const names = staying.filter((name) => release && releaseOf(named(claims, name)) === release);
  if (names.length === 0) return [];
  const message = `The new pods mount ${listOf(names)}, which stays in the Helm release ${release}. Uninstalling that release may delete it, with its data.`;
  const fix = 'Before you uninstall it, give that PVC the annotation helm.sh/resource-policy: keep in the chart.';
  return [warning('source-outdated', message, fix)];
}

/** `volumeNames` is from --volume. There is no plan if the PVs can't be paired with new PVCs. */
export function planRename(
  given: RenameSides,
  volumeNames: Record<string, string>,
  id: string,
): { rename?: RenamePlan; findings: Finding[] } {
  const refusals = kindRefusals(given);
  if (refusals.length > 0) return { findings: refusals };

  const { source } = given;
  const all = podVolumesOf(source);
  const old = all.filter((volume) => !staysInPlace(given, volume));
  const staying = all.flatMap((volume) => (!old.includes(volume) && 'claimName' in volume ? volume.claimName : []));
  const byName = old.flatMap((volume) => ('claimName' in volume ? (named(source.claims, volume.claimName) ?? []) : []));
  const manifest =
    source.workload && !given.target.workload
      ? newWorkload(source.workload, source, given.target, byName, id)
      : undefined;
  const target = { ...given.target, workload: given.target.workload ?? manifest };
  const next = podVolumesOf(target).filter((volume) => !('claimName' in volume && staying.includes(volume.claimName)));

  const namesOf = (volumes: PodVolume[]): string[] => volumes.map(({ name }) => name);
  const choices = `The old volumes are ${listOf(namesOf(old).filter(Boolean)) || 'unnamed'}, and the new ones ${listOf(namesOf(next)) || 'none'}.`;
  const wrong = Object.entries(volumeNames).find(
    ([one, other]) => !namesOf(old).includes(one) || !namesOf(next).includes(other),
  );
  if (wrong) return { findings: [impossible(`--volume ${wrong.join('=')} names no such pair.`, choices)] };
  const { pairs, unpaired } = pairVolumes(old, next, volumeNames);
  if (unpaired.length > 0) {
    const message = `It isn't clear which volume of ${describeTarget(target)} takes the data of ${listOf(namesOf(unpaired).filter(Boolean)) || describeTarget(source)}. ${choices}`;
    return { findings: [impossible(message, 'Pair them with --volume OLD=NEW, or add a volume to the new workload.')] };
  }

  const planned = pairs.map(([one, other]) => movesOf({ ...given, target }, one, other));
  const [moves, findings] = [planned.flatMap((each) => each.moves), planned.flatMap((each) => each.findings)];
  if (moves.length === 0) {
    const message = `${describeTarget(source)} has no PVC that is bound to a PV and would get a new name.`;
    return { findings: [...findings, impossible(message)] };
  }
  const twice = moves.find(
    ({ to }, index) => moves.findIndex((each) => each.to.metadata.name === to.metadata.name) < index,
  );
  if (twice) {
    const message = `Two PVCs would both get the name ${twice.to.metadata.name}.`;
    return { findings: [impossible(message, 'Deploy the new workload first, with no replicas.')] };
  }
  findings.push(...uninstallFindings(source, staying));
  if (staying.length > 0)
    findings.push(notice('claim-shared', `${listOf(staying)} is also mounted by others, so it keeps its name.`, ''));

  const oldReplicas = source.workload ? (source.workload.spec.replicas ?? 1) : 0;
  // A new workload that was deployed with no replicas, to wait for its data, gets as many as the old one has.
  const replicas = target.workload ? target.workload.spec.replicas || (source.workload ? oldReplicas : 1) : 0;
  if (replicas < oldReplicas) {
    const message = `${describeTarget(target)} has ${replicas} replicas, and the old one has ${oldReplicas}. The other PVCs are renamed too, but no pod starts on them.`;
    findings.push(warning('rename-outage', message, 'A database may need all its members to elect a leader.'));
  }
  const end = ({ namespace, name }: RenameSide): { namespace: string; name: string } => ({ namespace, name });
  const rename = {
    id,
    from: { ...end(source), replicas: oldReplicas, manifest: source.workload && savedManifestOf(source.workload) },
    to: { ...end(target), replicas, manifest },
    ready: ownPodsOf(source).filter(isReady).length,
    moves,
  };
  return { rename, findings: [...findings, ...otherDataFindings(target, replicas, next, moves)] };
}
