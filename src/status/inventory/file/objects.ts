import type { util } from 'zod/mini';
import { valueAt } from '../../../model/json.ts';
import { isKnownKind, parseShape, type KnownKind } from '../../../model/object-schemas.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { FileDocument } from './documents.ts';
import { badFile, SAVE_AGAIN } from './limits.ts';
import type { Path } from './lines.ts';

const GROUPS: Record<KnownKind, string> = {
  StatefulSet: 'apps',
  Deployment: 'apps',
  CronJob: 'batch',
  Pod: '',
  PersistentVolumeClaim: '',
  PersistentVolume: '',
  Node: '',
  StorageClass: 'storage.k8s.io',
  CSINode: 'storage.k8s.io',
  Namespace: '',
  Event: '',
  VolumeSnapshot: 'snapshot.storage.k8s.io',
  ConfigMap: '',
  Lease: 'coordination.k8s.io',
};

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

const pathText = (path: Path): string =>
  path.map((step, index) => (typeof step === 'number' ? `[${step}]` : `${index ? '.' : ''}${String(step)}`)).join('');

/** Other projects have kinds called StatefulSet and Node too. */
const isInGroup = (kind: KnownKind, apiVersion: unknown): boolean =>
  typeof apiVersion !== 'string' || apiVersion.split('/').slice(0, -1).join('/') === GROUPS[kind];

export interface Contents {
  objects: (KubeObject & { kind: KnownKind })[];
  /** The names of OpenKruise's StatefulSets. */
  unsupported: string[];
}

/** An object in a file, which nothing has validated yet. */
export interface FoundObject {
  kind: string;
  value: Record<string, unknown>;
  /** Such as `db.yaml, line 12`. */
  at(...path: Path): string;
}

/** Every object, from lists at any depth. */
export function* eachObjectIn(documents: FileDocument[], file: string): Generator<FoundObject> {
  function* visit(document: FileDocument, value: unknown, path: Path, listedKind?: string): Generator<FoundObject> {
    if (value === null || value === undefined) return;
    if (Array.isArray(value)) {
      for (const [index, item] of value.entries()) yield* visit(document, item, [...path, index], listedKind);
      return;
    }
    const at = (...more: Path): string => `${file}, line ${document.lineOf([...path, ...more])}`;
    const kind = isRecord(value) ? (value.kind ?? listedKind) : undefined;
    if (!isRecord(value) || typeof kind !== 'string' || kind === '') {
      // kubectl prints `kind` after `items`.
      const cause = isRecord(value) && 'items' in value ? 'this list has no kind, so the file may be cut short' : '';
      throw badFile(`${at()}: ${cause || 'this is not a Kubernetes object, as it has no kind'}.`, SAVE_AGAIN);
    }
    if (kind.endsWith('List')) yield* visit(document, value.items, [...path, 'items'], kind.slice(0, -'List'.length));
    else yield { kind, value, at };
  }
  for (const document of documents) yield* visit(document, document.value, []);
}

export const isOfKind = ({ kind, value }: FoundObject, wanted: KnownKind): boolean =>
  kind === wanted && isInGroup(wanted, value.apiVersion);

/** The name of an OpenKruise StatefulSet. Undefined for any other object. */
export function kruiseNameOf({ kind, value }: FoundObject): string | undefined {
  const name = valueAt(value, ['metadata', 'name']);
  const isKruise = kind === 'StatefulSet' && String(value.apiVersion).startsWith('apps.kruise.io/');
  return isKruise && typeof name === 'string' ? name : undefined;
}

/** Returns the object as the schema parsed it. Throws the first validation error, with its line. */
export function validated<T>({ kind, at }: FoundObject, { data, error }: util.SafeParseResult<T>): T {
  const [issue] = error?.issues ?? [];
  if (!issue) return data as T;
  const expected = issue.code === 'invalid_type' ? `expected ${issue.expected}` : issue.message;
  const fault = issue.input === undefined ? 'is missing' : `is wrong: ${expected}`;
  throw badFile(`${at(...issue.path)}: ${pathText(issue.path)} of this ${kind} ${fault}.`);
}

/** The objects that `status` reads, checked. Other kinds are skipped. */
export function objectsIn(documents: FileDocument[], file: string): Contents {
  const { objects, unsupported }: Contents = { objects: [], unsupported: [] };
  for (const found of eachObjectIn(documents, file)) {
    const { kind, value } = found;
    if (isKnownKind(kind) && isOfKind(found, kind)) {
      objects.push({ ...(validated(found, parseShape(kind, value)) as KubeObject), kind });
    } else unsupported.push(...[kruiseNameOf(found) ?? []].flat());
  }
  return { objects, unsupported };
}
