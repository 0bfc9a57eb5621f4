/** A place in a JSON document. */
export type FieldPath = readonly (string | number)[];

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null;

export const valueAt = (document: unknown, path: FieldPath): unknown =>
  path.reduce((value, key) => (isRecord(value) ? value[key] : undefined), document);

export function listAt(document: unknown, path: FieldPath): unknown[] {
  const value = valueAt(document, path);
  return Array.isArray(value) ? value : [];
}

export const formatPath = (path: FieldPath): string =>
  path.map((key, index) => (typeof key === 'number' ? `[${key}]` : index === 0 ? key : `.${key}`)).join('');

/** Every scalar in a document, with its place. */
export function leavesOf(document: unknown, path: FieldPath = []): { path: FieldPath; value: unknown }[] {
  if (!isRecord(document)) return [{ path, value: document }];
  return Object.entries(document).flatMap(([key, value]) =>
    leavesOf(value, [...path, Array.isArray(document) ? Number(key) : key]),
  );
}

/** The merge patch that sets each path to its value. A merge patch can't address the items of a list. */
export function mergePatchOf(values: { path: FieldPath; value: unknown }[]): Record<string, unknown> {
  const patch: Record<string, unknown> = {};
  for (const { path, value } of values) {
    const parent = path.slice(0, -1).reduce((node, key) => (node[key] ??= {}) as Record<string, unknown>, patch);
    parent[String(path.at(-1))] = value;
  }
  return patch;
}

/** Returns undefined for invalid JSON. It is meant for annotations, which anyone may have edited. */
export function parseJson(text: string | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}

/** Kubernetes reads null as absent, and older versions write `creationTimestamp: null` in every template. */
export function withoutNulls(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(withoutNulls);
  const present = Object.entries(value).filter(([, field]) => field !== null);
  return Object.fromEntries(present.map(([key, field]) => [key, withoutNulls(field)]));
}
