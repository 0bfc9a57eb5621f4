import { existsSync, readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import path from 'node:path';
import { findHomeDir, KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { newClusters, newUsers, type Cluster, type User } from '@kubernetes/client-node/dist/config_types.js';
import { CORE_SCHEMA, loadAll, mergeTag, YAMLException } from 'js-yaml';
import { messageOf, Problem } from '../model/problem.ts';
// Imported by path, because the package's index would bundle a client for every API.

/** client-node's entries, with the fields that it drops. */
export interface ClusterEntry extends Cluster {
  disableCompression?: boolean;
  extensions?: { name: string; extension: unknown }[];
}

export interface UserEntry extends User {
  tokenFile?: string;
  impersonateUid?: string;
  impersonateGroups?: string[];
  impersonateExtra?: Record<string, string[]>;
}

type Fields = Record<string, unknown>;
type Named = [name: string, fields: Fields];

export const defaultKubeconfigPath = (env: NodeJS.ProcessEnv): string =>
  path.join(env.HOME || findHomeDir() || homedir(), '.kube', 'config');

/** The files to look for, whether or not they exist. */
export function kubeconfigFiles(explicitFile: string | undefined, env: NodeJS.ProcessEnv): string[] {
  if (explicitFile && !existsSync(explicitFile)) {
    throw new Problem('usage', `The kubeconfig ${explicitFile} does not exist.`, { id: 'kubeconfig' });
  }
  const listed = env.KUBECONFIG ? env.KUBECONFIG.split(path.delimiter).filter(Boolean) : [defaultKubeconfigPath(env)];
  return [...new Set((explicitFile ? [explicitFile] : listed).map((file) => path.resolve(file)))];
}

/** Merges as kubectl does: a file that isn't there is skipped, and a look-up finds the first entry of a name. */
export function loadKubeconfig(files: string[]): KubeConfig {
  const configs = files.filter((file) => existsSync(file)).map(loadFile);
  const merged = new KubeConfig();
  merged.loadFromOptions({
    clusters: configs.flatMap(({ clusters }) => clusters),
    users: configs.flatMap(({ users }) => users),
    contexts: configs.flatMap(({ contexts }) => contexts),
    currentContext: configs.map(({ currentContext }) => currentContext).find(Boolean) ?? '',
  });
  return merged;
}

const isFields = (value: unknown): value is Fields =>
  typeof value === 'object' && value !== null && !Array.isArray(value);
const textOf = (value: unknown): string => String(value ?? '');

function loadFile(file: string): KubeConfig {
  try {
    const bytes = readFileSync(file);
    // PowerShell's `>` writes UTF-16. With `json`, a repeated key is no error, as for kubectl.
    const text = bytes.toString(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf16le' : 'utf8');
    const document = loadAll(text, { json: true, schema: CORE_SCHEMA.withTags(mergeTag) })[0] ?? {};
    if (!isFields(document) || (document.kind ?? 'Config') !== 'Config') throw new Error('it is not a kubeconfig');

    const config = new KubeConfig();
    config.loadFromOptions({
      clusters: entriesOf(document, 'cluster').flatMap(clusterOf),
      users: entriesOf(document, 'user').flatMap((entry) => userOf(entry, path.dirname(file))),
      contexts: entriesOf(document, 'context').map(([name, { cluster, user, namespace }]) => {
        return { name, cluster: textOf(cluster), user: textOf(user), namespace: textOf(namespace) };
      }),
      currentContext: textOf(document['current-context']),
    });
    config.makePathsAbsolute(path.dirname(file));
    return config;
  } catch (error) {
    // The parser's own message quotes the lines nearby, which may hold a credential.
    const line = error instanceof YAMLException ? (error.mark?.line ?? 0) + 1 : undefined;
    const why = line === undefined ? messageOf(error) : `it is not valid YAML at line ${line}`;
    throw new Problem('failed', `The kubeconfig ${file} can't be read: ${why}.`, { id: 'kubeconfig' });
  }
}

function entriesOf(document: Fields, noun: string): Named[] {
  const items = document[`${noun}s`] ?? [];
  if (!Array.isArray(items) || !items.every(isFields)) throw new Error(`"${noun}s" is not a list of entries`);
  const entries = new Map<string, Fields>();
  for (const item of items) {
    const [name, fields] = [textOf(item.name), item[noun] ?? {}];
    if (!isFields(fields)) throw new Error(`the ${noun} "${name}" has no fields`);
    if (entries.has(name)) throw new Error(`it has two ${noun}s called "${name}"`);
    entries.set(name, fields);
  }
  return [...entries];
}

/**
 * A placeholder. client-node rejects any entry without a name or a server, but kubectl only rejects the one that it
 * uses.
 */
const PLACEHOLDER = 'stand-in';

function clusterOf([name, fields]: Named): ClusterEntry[] {
  return newClusters([{ name: PLACEHOLDER, cluster: { ...fields, server: PLACEHOLDER } }]).map((cluster) => ({
    ...cluster,
    name,
    server: textOf(fields.server),
    disableCompression: fields['disable-compression'] === true,
    extensions: fields.extensions as ClusterEntry['extensions'],
  }));
}

function userOf([name, fields]: Named, folder: string): UserEntry[] {
  const { exec, tokenFile } = fields;
  const command = isFields(exec) ? textOf(exec.command) : '';
  // `token-file` is client-node's own spelling, which kubectl ignores.
  return newUsers([{ name: PLACEHOLDER, user: { ...fields, 'token-file': undefined } }]).map((user) => ({
    ...user,
    name,
    // A bare command is looked up on PATH.
    exec: path.basename(command) === command ? exec : { ...user.exec, command: path.resolve(folder, command) },
    tokenFile: tokenFile ? path.resolve(folder, textOf(tokenFile)) : undefined,
    impersonateUid: fields['as-uid'] as UserEntry['impersonateUid'],
    impersonateGroups: fields['as-groups'] as UserEntry['impersonateGroups'],
    impersonateExtra: fields['as-user-extra'] as UserEntry['impersonateExtra'],
  }));
}
