import { notice, refusal, type Finding } from '../../../model/finding.ts';
import type { Settings } from '../../../model/goal.ts';
import type { FieldDifference, ManifestComparison, SetManifest } from '../../../model/manifest.ts';
import { hasUnfinishedRestarts } from '../../../model/marks.ts';
import type { Claim, ClaimTemplate, StatefulSet } from '../../../model/objects.ts';
import { accessModeOf, capacityOf, classOf, ordinalAfter, requestOf, templatesOf } from '../../../model/replicas.ts';
import { withSetFields, type Renames, type SetChange } from '../../../model/set-fields.ts';
import { listOf } from '../../../model/wording.ts';
import { claimDifferences, setDifferences } from './differences.ts';
import { fieldsLeftToDeploy } from './left-to-deploy.ts';

export interface LiveObjects {
  set: StatefulSet;
  /** The PVCs of its namespace, by name. */
  claims: Map<string, Claim>;
}

/** The fields of a PVC that a plan can change. The others say where its data comes from. */
const CHANGEABLE = /^spec\.(resources\.requests\.storage|storageClassName|volumeAttributesClassName|accessModes)$/;

/** A PVC that has grown beyond its volumeClaimTemplate stops no deploy, so it differs only with --allow-shrink. */
function isAsWanted(claim: Claim, wanted: ClaimTemplate, { allowShrink }: Partial<Settings>): boolean {
  const size = requestOf(wanted);
  const attributesClass = wanted.spec?.volumeAttributesClassName;
  return (
    (allowShrink ? requestOf(claim) === size : requestOf(claim) >= size) &&
    (claim.status?.phase !== 'Bound' || capacityOf(claim) >= size) &&
    classOf(claim) === (classOf(wanted) ?? classOf(claim)) &&
    accessModeOf(claim) === accessModeOf(wanted) &&
    (!attributesClass || claim.status?.currentVolumeAttributesClassName === attributesClass)
  );
}

function immutableClaimFindings(differences: FieldDifference[]): Finding[] {
  const stuck = differences.filter(({ kind, field }) => kind === 'PersistentVolumeClaim' && !CHANGEABLE.test(field));
  return [...Map.groupBy(stuck, ({ name }) => name)].map(([name, fields]) =>
    refusal(
      'claim-immutable',
      `The manifest of PVC ${name} changes ${listOf(fields.map(({ field }) => field))}, which apply can't do while it keeps the data.`,
      'Give that field the value that it has in the cluster, or leave it out of the manifest.',
    ),
  );
}

function leftToDeployFinding(fields: string[], { spec }: StatefulSet): Finding {
  const restarts =
    fields.some((field) => field.startsWith('spec.template.')) && spec.updateStrategy?.type !== 'OnDelete';
  const message = `Left to your usual deploy${restarts ? ', which will restart the pods' : ''}: ${listOf(fields)}.`;
  return notice('left-to-deploy', message, '');
}

/** The PVCs that it mounts by name and that exist, each with its manifest. */
const namedPairsOf = ({ claims }: SetManifest, live: LiveObjects): { claim: Claim; wanted: Claim }[] =>
  claims.flatMap((wanted) => {
    const claim = live.claims.get(wanted.metadata.name);
    return claim ? { claim, wanted } : [];
  });

const differencesOf = (manifest: SetManifest, live: LiveObjects, renames?: Renames): FieldDifference[] => [
  ...setDifferences(live.set, manifest.set, renames),
  ...namedPairsOf(manifest, live).flatMap(({ claim, wanted }) => claimDifferences(claim, wanted)),
];

/** True only if the planner would surely find nothing to do, in the StatefulSet or in any of its PVCs. */
export function matchesManifest(manifest: SetManifest, live: LiveObjects, settings: Partial<Settings>): boolean {
  const ofTemplates = templatesOf(manifest.set).flatMap((wanted) => {
    const prefix = `${wanted.metadata?.name}-${live.set.metadata.name}`;
    const own = live.claims.values().filter(({ metadata }) => ordinalAfter(prefix, metadata.name) !== undefined);
    return [...own].map((claim) => ({ claim, wanted }));
  });
  return (
    differencesOf(manifest, live).length === 0 &&
    [undefined, live.set.spec.revisionHistoryLimit].includes(manifest.set.spec.revisionHistoryLimit) &&
    !hasUnfinishedRestarts(live.set) &&
    [...namedPairsOf(manifest, live), ...ofTemplates].every(({ claim, wanted }) => isAsWanted(claim, wanted, settings))
  );
}

/** `change` is what the plan does to the StatefulSet. */
export function compareWithManifest(
  manifest: SetManifest,
  live: LiveObjects,
  change: SetChange | undefined,
): { comparison: ManifestComparison; findings: Finding[] } {
  const planned = change ? withSetFields(live.set, change.to, change.renames) : live.set;
  const differences = differencesOf(manifest, live, change?.renames);
  // It is immutable only in older versions of Kubernetes, and only there does the plan change it.
  const [from, to] = [live.set, planned].map(({ spec }) => spec.revisionHistoryLimit);
  if (from !== to)
    differences.push({
      kind: 'StatefulSet',
      name: planned.metadata.name,
      field: 'spec.revisionHistoryLimit',
      from,
      to,
    });
  const leftToDeploy = fieldsLeftToDeploy(manifest.set, planned);

  // Helm drops a field that it doesn't know, so a chart may always have had one. That matters only if something differs.
  const unknown = differences.length > 0 ? manifest.unknownFields : [];
  const findings = [
    ...unknown.map((message) => refusal('manifest-field', message, 'Correct its spelling or its indentation.')),
    ...immutableClaimFindings(differences),
    ...(leftToDeploy.length > 0 ? [leftToDeployFinding(leftToDeploy, manifest.set)] : []),
  ];
  return { comparison: { exists: true, differences, leftToDeploy }, findings };
}
