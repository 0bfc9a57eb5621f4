import { Problem } from '../model/problem.ts';
import type { Kind } from './kinds.ts';

export type Parameters = Record<string, string | number | undefined>;

/** The server unescapes a path before it routes it, so escaping alone would let `db/status` reach a subresource. */
function segment(name: string, noun: string): string {
  if (/^\.{0,2}$|[/%]/.test(name))
    throw new Problem('usage', `${JSON.stringify(name)} can't be the name of a ${noun}.`);
  return encodeURIComponent(name.toWellFormed());
}

/** With no namespace, the collection spans them all. */
export function collectionPath(kind: Kind, namespace: string | undefined): string {
  const root = kind.apiVersion.includes('/') ? '/apis' : '/api';
  const scope =
    kind.scope === 'namespace' && namespace !== undefined ? `/namespaces/${segment(namespace, 'namespace')}` : '';
  return `${root}/${kind.apiVersion}${scope}/${kind.plural}`;
}

export function objectPath(kind: Kind, namespace: string, name: string, subresource?: string): string {
  const path = `${collectionPath(kind, namespace)}/${segment(name, kind.kind)}`;
  return subresource ? `${path}/${segment(subresource, 'subresource')}` : path;
}

export function withQuery(path: string, parameters: Parameters): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined && value !== '');
  const query = new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)]));
  return given.length > 0 ? `${path}?${query}` : path;
}
