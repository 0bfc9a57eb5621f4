import { ROLE_LABEL } from '../../model/marks.ts';
import type { KnownKind } from '../../model/object-schemas.ts';
import type { ConfigMap, KubeObject, StatefulSet } from '../../model/objects.ts';
import { Problem } from '../../model/problem.ts';
import { splitOrdinal, volumeNamesOf } from '../../model/replicas.ts';
import { suggest } from '../../model/suggest.ts';
import { KRUISE_UNSUPPORTED, listOf } from '../../model/wording.ts';
import { describeWorkload, kindOf, nounOf } from '../../model/workload.ts';
import { parseDocuments } from './file/documents.ts';
import { readInputs, type InputFile } from './file/inputs.ts';
import { badFile, DUMP_COMMAND, LIMITS, overLimit } from './file/limits.ts';
import { objectsIn, type Contents } from './file/objects.ts';
import { decode, fileLabel } from './file/text.ts';
import { groupBySet, workloadsOf } from './grouping.ts';
import { journalEntry } from './journals.ts';
import {
  emptySurvey,
  namespacedNameOf,
  type FileSource,
  type Scope,
  type Survey,
  type SurveyedKind,
} from './survey.ts';

const volumeCount = (set: StatefulSet): number => (set.spec.replicas ?? 1) * Math.max(1, volumeNamesOf(set).length);

/** `skipped` has the errors of files that were found in a directory. An error in a file that `-f` names is fatal. */
function contentsOf(inputs: InputFile[]): Contents & { skipped: Problem[] } {
  const skipped: Problem[] = [];
  const read = inputs.flatMap(({ label, bytes, origin }) => {
    try {
      return objectsIn(parseDocuments(decode(bytes), label), label);
    } catch (error) {
      if (origin === 'named' || !(error instanceof Problem) || error.details.id !== 'bad-file') throw error;
      skipped.push(error);
      return [];
    }
  });
  const objects = read.flatMap((contents) => contents.objects);
  return { objects, unsupported: read.flatMap(({ unsupported }) => unsupported), skipped };
}

export function surveyFiles(inputs: InputFile[], source: FileSource, scope: Scope, now: number): Survey {
  const { file } = source;
  const { objects, unsupported, skipped } = contentsOf(inputs);
  // Manifests often leave the namespace to the command line.
  for (const { metadata } of objects) metadata.namespace ??= scope.namespace ?? 'default';
  const byKind = Map.groupBy(objects, ({ kind }) => kind);
  /** An object that was saved twice counts as it was last. */
  const all = <T extends KubeObject>(kind: KnownKind): T[] =>
    [...new Map(byKind.get(kind)?.map((object) => [namespacedNameOf(object), object as KubeObject])).values()] as T[];

  const survey: Survey = {
    ...emptySurvey(source, scope, now),
    skippedFiles: skipped.map(({ message }) => message),
    sets: all('StatefulSet'),
    deployments: all('Deployment'),
    cronJobs: all('CronJob'),
    pods: all('Pod'),
    claims: all('PersistentVolumeClaim'),
    volumes: all('PersistentVolume'),
    nodes: all('Node'),
    classes: all('StorageClass'),
    csiNodes: all('CSINode'),
    namespaces: all('Namespace'),
    events: all('Event'),
    leases: all('Lease'),
    snapshots: all('VolumeSnapshot'),
    journals: all<ConfigMap>('ConfigMap')
      .filter(({ metadata }) => metadata.labels?.[ROLE_LABEL] === 'journal')
      .map(journalEntry),
  };
  const isAskedFor = (name: string): boolean => name === (scope.name ?? name);
  const other = unsupported.find(isAskedFor);
  if (other !== undefined && !survey.sets.some(({ metadata }) => isAskedFor(metadata.name))) {
    throw new Problem('usage', `${other} in ${file} is ${KRUISE_UNSUPPORTED}.`, { id: 'not-found' });
  }
  if (survey.sets.length + survey.journals.length + survey.claims.length === 0) {
    if (skipped[0]) throw skipped[0];
    const holds = byKind.size === 0 ? '' : `, only ${[...byKind.keys()].join(', ')}`;
    throw badFile(`There is no StatefulSet in ${file}${holds}.`, `Save the objects again:\n${DUMP_COMMAND}`);
  }
  const sets = [...survey.sets, ...survey.journals.flatMap(({ manifest }) => manifest ?? [])];
  if (sets.reduce((sum, set) => sum + volumeCount(set), 0) > LIMITS.replicaVolumes) {
    throw overLimit(file, `asks for more than ${LIMITS.replicaVolumes.toLocaleString('en')} replica volumes`);
  }

  const needed: [SurveyedKind, unknown[]][] = [
    ['pods', survey.pods],
    ['persistentvolumeclaims', survey.claims],
    ['persistentvolumes', survey.volumes],
    ['nodes', survey.nodes],
    ['storageclasses', survey.classes],
    ['configmaps', all('ConfigMap')],
  ];
  for (const [subject, found] of needed) if (found.length === 0) survey.unread.set(subject, 'not in the file');
  return { ...survey, scope: resolved(survey, file) };
}

/** A file has no current namespace, so a name alone is looked for in all of them. */
function resolved(survey: Survey, file: string): Scope {
  const { name, namespace } = survey.scope;
  if (name === undefined) return survey.scope;
  const namespaces = groupBySet({ ...survey, scope: { name } }).map((group) => group.namespace);
  const chosen = namespace ?? (namespaces.length === 1 ? namespaces[0] : undefined);
  if (chosen !== undefined && namespaces.includes(chosen)) return { name, namespace: chosen };
  if (namespaces.length > 0) {
    const message = `In ${file}, ${name} is in namespace ${listOf(namespaces)}.`;
    throw new Problem('usage', message, { id: 'not-found', fix: 'Choose with -n.' });
  }
  const names = [...new Set(workloadsOf(survey).map(({ metadata }) => metadata.name))].filter(
    (each) => kindOf(each) === kindOf(name),
  );
  const owner = names.find((each) => `-${splitOrdinal(name)?.prefix}`.endsWith(`-${each}`));
  const fix = owner ? `Did you mean ${owner}?` : suggest(name, names, `${nounOf(name)}s`);
  throw new Problem('usage', `There is no ${describeWorkload(name)} in ${file}.`, { id: 'not-found', fix });
}

export async function surveyPaths(paths: string[], scope: Scope): Promise<Survey> {
  const distinct = [...new Set(paths)];
  const file = distinct.map(fileLabel).join(', ');
  const source = { file, paths: distinct, ...(distinct.length > 1 && { files: distinct }) };
  return surveyFiles(await readInputs(distinct), source, scope, Date.now());
}
