import { valueAt } from '../../../model/json.ts';
import { isKnownKind, parseShape, type KnownKind } from '../../../model/object-schemas.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { FileDocument } from './documents.ts';
import { badFile, SAVE_AGAIN } from './limits.ts';
import type { Path } from './lines.ts';

const GROUPS: Record<KnownKind, string> = {
  StatefulSet: 'apps',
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

/** The objects that `status` reads, checked, from lists at any depth. Other kinds are skipped. */
export function objectsIn(documents: FileDocument[], file: string): Contents {
  const { objects, unsupported }: Contents = { objects: [], unsupported: [] };

  function visit(document: FileDocument, value: unknown, path: Path, listedKind?: string): void {
    if (value === null || value === undefined) return;
    if (Array.isArray(value)) {
      value.forEach((item, index) => visit(document, item, [...path, index], listedKind));
      return;
    }
    const at = (...more: Path): string => `${file}, line ${document.lineOf([...path, ...more])}`;
    const kind = isRecord(value) ? (value.kind ?? listedKind) : undefined;
    if (!isRecord(value) || typeof kind !== 'string' || kind === '') {
      // kubectl prints `kind` after `items`.
      const cause = isRecord(value) && 'items' in value ? 'this list has no kind, so the file may be cut short' : '';
      throw badFile(`${at()}: ${cause || 'this is not a Kubernetes object, as it has no kind'}.`, SAVE_AGAIN);
    }
    if (kind.endsWith('List')) {
      visit(document, value.items, [...path, 'items'], kind.slice(0, -'List'.length));
    } else if (isKnownKind(kind) && isInGroup(kind, value.apiVersion)) {
      const { data, error } = parseShape(kind, value);
      const [issue] = error?.issues ?? [];
      if (issue) {
        const expected = issue.code === 'invalid_type' ? `expected ${issue.expected}` : issue.message;
        const fault = issue.input === undefined ? 'is missing' : `is wrong: ${expected}`;
        throw badFile(`${at(...issue.path)}: ${pathText(issue.path)} of this ${kind} ${fault}.`);
      }
      objects.push({ ...(data as KubeObject), kind });
    } else if (kind === 'StatefulSet' && String(value.apiVersion).startsWith('apps.kruise.io/')) {
      const name = valueAt(value, ['metadata', 'name']);
      if (typeof name === 'string') unsupported.push(name);
    }
  }

  for (const document of documents) visit(document, document.value, []);
  return { objects, unsupported };
}
