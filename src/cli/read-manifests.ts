import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { shellWord } from '../model/command-line.ts';
import { warning, type Finding } from '../model/finding.ts';
import { formatPath, isRecord } from '../model/json.ts';
import {
  parseClaimManifest,
  parseSetManifest,
  unknownClaimFields,
  unknownSetFields,
  type UnknownField,
} from '../model/manifest-schemas.ts';
import type { SetManifest } from '../model/manifest.ts';
import { setKey } from '../model/marks.ts';
import type { Claim, StatefulSet } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { namedClaimsOf, templateNamesOf } from '../model/replicas.ts';
import { matchesSelector } from '../model/selectors.ts';
import { nearMatches } from '../model/suggest.ts';
import { KRUISE_UNSUPPORTED } from '../model/wording.ts';
import { KUBECTL_YAML } from '../model/yaml.ts';
import { parseDocuments, type FileDocument } from '../status/inventory/file/documents.ts';
import { readInputs, type InputFile } from '../status/inventory/file/inputs.ts';
import { badFile } from '../status/inventory/file/limits.ts';
import { eachObjectIn, isOfKind, kruiseNameOf, validated, type FoundObject } from '../status/inventory/file/objects.ts';
import { decode, fileLabel } from '../status/inventory/file/text.ts';

const APPLY = 'kubectl sts-storage apply -f -';
const RENDER_FIRST = `Give YAML or JSON that kubectl apply would accept. Render a chart or a kustomization first:\nhelm template RELEASE CHART -f values.yaml | ${APPLY}`;
const GIVE_LESS = 'Give fewer manifests at a time.';
const KINDS = ['StatefulSet', 'PersistentVolumeClaim'];

interface Parsed<T> {
  object: T;
  found: FoundObject;
  unknownFields: string[];
}

/** The objects in the files that `apply -f` names. Those that name no namespace have none yet. */
export interface Manifests {
  /** The files, for messages. */
  label: string;
  sets: Parsed<StatefulSet>[];
  claims: Parsed<Claim>[];
  findings: Finding[];
}

/** The command that renders the directory of this file, if the file makes that a chart or a kustomization. */
function renderCommandOf({ label }: InputFile): string | undefined {
  const directory = shellWord(path.dirname(label));
  if (path.basename(label) === 'Chart.yaml') return `helm template RELEASE ${directory} -f VALUES`;
  return /^kustomization\.ya?ml$/.test(path.basename(label)) ? `kubectl kustomize ${directory}` : undefined;
}

/** The files of a chart or a kustomization are not what gets deployed: values and patches change them. */
function withoutUnrendered(inputs: InputFile[]): { plain: InputFile[]; findings: Finding[] } {
  const roots = new Map<string, string>();
  for (const input of inputs) {
    const command = renderCommandOf(input);
    if (command) roots.set(path.dirname(input.label), command);
  }
  const isUnderRoot = (file: string): boolean => {
    const parent = path.dirname(file);
    return parent !== file && (roots.has(parent) || isUnderRoot(parent));
  };
  const findings = [...roots]
    .filter(([root]) => !isUnderRoot(root))
    .map(([root, command]) =>
      warning(
        'manifests-skipped',
        `${root} holds a Helm chart or a kustomization, so its files were not read.`,
        `Render it first:\n${command} | ${APPLY}`,
      ),
    );
  const isPlain = (input: InputFile): boolean =>
    input.origin === 'named' ? !renderCommandOf(input) : !isUnderRoot(input.label);
  return { plain: inputs.filter(isPlain), findings };
}

/** Helm prints this before the manifests of a chart from an OCI registry. */
const isPullReport = ({ value }: FileDocument): boolean =>
  isRecord(value) && Object.keys(value).every((key) => key === 'Pulled' || key === 'Digest');

/** A repository also has files such as Helm values, which may say `kind: StatefulSet`. */
const looksLikeObject = ({ value }: FileDocument): boolean =>
  isRecord(value) && ('apiVersion' in value || 'metadata' in value);

function objectsOf({ label, bytes, origin }: InputFile): Iterable<FoundObject> {
  const text = decode(bytes);
  if (origin === 'found' && !new RegExp(KINDS.join('|'), 'i').test(text)) return [];
  const documents = parseDocuments(text, label, KUBECTL_YAML).filter((document) =>
    origin === 'found' ? looksLikeObject(document) : !isPullReport(document),
  );
  return eachObjectIn(documents, label);
}

const describeUnknown = ({ kind, at }: FoundObject, fields: UnknownField[]): string[] =>
  // Finding a line parses the file again, so only the first few are named.
  fields.slice(0, 3).map(({ path: place, known }) => {
    const [meant] = nearMatches(String(place.at(-1)), known);
    return `${at(...place)}: a ${kind} has no field ${formatPath(place)}.${meant ? ` Did you mean ${meant}?` : ''}`;
  });

/** Without these checks, a file that is cut short or wrongly indented would seem to remove a volumeClaimTemplate. */
function requireConsistent(set: StatefulSet, { at }: FoundObject): void {
  const { selector, template } = set.spec;
  const templates = templateNamesOf(set);
  const repeated = templates.findIndex((name, index) => templates.indexOf(name) < index);
  if (repeated >= 0) {
    const place = at('spec', 'volumeClaimTemplates', repeated);
    throw badFile(`${place}: there is already a volumeClaimTemplate ${templates[repeated]}.`);
  }
  const isEmpty = Object.keys({ ...selector.matchLabels, ...selector.matchExpressions }).length === 0;
  if (isEmpty || !matchesSelector(selector, template.metadata?.labels)) {
    throw badFile(`${at('spec', 'selector')}: the selector must match the labels in spec.template.metadata.`);
  }
  const volumes = [...templates, ...(template.spec?.volumes ?? []).map(({ name }) => name)];
  for (const list of ['initContainers', 'containers'] as const) {
    for (const [index, container] of (template.spec?.[list] ?? []).entries()) {
      for (const uses of ['volumeMounts', 'volumeDevices'] as const) {
        const missing = container[uses]?.findIndex(({ name }) => !volumes.includes(name)) ?? -1;
        if (missing < 0) continue;
        const place = at('spec', 'template', 'spec', list, index, uses, missing);
        throw badFile(
          `${place}: ${container[uses]?.[missing]?.name} is neither in spec.volumeClaimTemplates nor in the pod's volumes. Check their spelling and indentation, and that the file is complete.`,
        );
      }
    }
  }
}

function add(manifests: Manifests, found: FoundObject): void {
  const { kind, value, at } = found;
  const meant = KINDS.find((each) => each !== kind && each.toLowerCase() === kind.toLowerCase());
  if (meant) throw badFile(`${at('kind')}: there is no kind ${kind}. Did you mean ${meant}?`);
  const kruise = kruiseNameOf(found);
  if (kruise !== undefined) {
    manifests.findings.push(warning('manifests-skipped', `${kruise} is ${KRUISE_UNSUPPORTED}.`, ''));
  } else if (isOfKind(found, 'StatefulSet')) {
    const object = validated(found, parseSetManifest(value));
    requireConsistent(object, found);
    manifests.sets.push({ object, found, unknownFields: describeUnknown(found, unknownSetFields(value, object)) });
  } else if (isOfKind(found, 'PersistentVolumeClaim')) {
    const object = validated(found, parseClaimManifest(value));
    manifests.claims.push({ object, found, unknownFields: describeUnknown(found, unknownClaimFields(value)) });
  } else if (kind === 'StatefulSet' && value.apiVersion === 'v1') {
    throw badFile(`${at('apiVersion')}: the apiVersion of a StatefulSet is apps/v1.`);
  }
}

/** The file reader's own advice is for `status`, which reads saved `kubectl get` output. */
function withApplyAdvice(error: unknown): unknown {
  if (!(error instanceof Problem) || !error.details.fix) return error;
  const fix = error.details.id === 'file-limit' ? GIVE_LESS : RENDER_FIRST;
  return new Problem(error.kind, error.message, { ...error.details, fix });
}

/** Throws at the first fault, with its line. It needs no cluster. */
export async function readManifests(paths: string[]): Promise<Manifests> {
  const distinct = [...new Set(paths)];
  const manifests: Manifests = { label: distinct.map(fileLabel).join(', '), sets: [], claims: [], findings: [] };
  try {
    const { plain, findings } = withoutUnrendered(await readInputs(distinct));
    manifests.findings = findings;
    for (const input of plain) for (const found of objectsOf(input)) add(manifests, found);
  } catch (error) {
    throw withApplyAdvice(error);
  }
  if (manifests.sets.length > 0) return manifests;
  const [skipped] = manifests.findings;
  throw badFile(skipped?.message ?? `There is no StatefulSet in ${manifests.label}.`, skipped?.fix ?? RENDER_FIRST);
}

function byKey<T extends StatefulSet | Claim>(all: Parsed<T>[], namespace: string): Map<string, Parsed<T>> {
  const distinct = new Map<string, Parsed<T>>();
  for (const each of all) {
    const { object, found } = each;
    const key = setKey((object.metadata.namespace ||= namespace), object.metadata.name);
    const earlier = distinct.get(key);
    if (earlier && !isDeepStrictEqual(earlier.object, object)) {
      throw badFile(
        `${found.at()}: ${found.kind} ${key} is also at ${earlier.found.at()}, with other content.`,
        'Give only the files of one environment.',
      );
    }
    distinct.set(key, each);
  }
  return distinct;
}

/** Each StatefulSet once, with its PVCs. `namespace` is for the objects that name none. */
export function setManifestsOf({ sets, claims }: Manifests, namespace: string): SetManifest[] {
  const claimsByKey = byKey(claims, namespace);
  return [...byKey(sets, namespace).values()].map(({ object: set, unknownFields }) => {
    const mounted = namedClaimsOf(set).flatMap(
      ({ claimName }) => claimsByKey.get(setKey(set.metadata.namespace ?? '', claimName)) ?? [],
    );
    return {
      set,
      claims: mounted.map(({ object }) => object),
      unknownFields: [...unknownFields, ...mounted.flatMap((claim) => claim.unknownFields)],
    };
  });
}
