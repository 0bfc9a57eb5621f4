import { shellWord, type Address } from '../../../../model/command-line.ts';
import type { FieldPath } from '../../../../model/json.ts';
import type { Release } from './release.ts';

/** Helm's names for kubectl's flags. It has none for the others. */
const CONNECTION_FLAGS = new Map([
  ['--context', '--kube-context'],
  ['--kubeconfig', '--kubeconfig'],
  ['--server', '--kube-apiserver'],
  ['--as', '--kube-as-user'],
  ['--as-group', '--kube-as-group'],
  ['--certificate-authority', '--kube-ca-file'],
  ['--tls-server-name', '--kube-tls-server-name'],
]);

export interface Setting {
  path: FieldPath;
  value: string | undefined;
}

export type ReleaseName = Pick<Release, 'name' | 'namespace' | 'chart'>;

/** A release doesn't record where its chart came from. */
export const chartPlaceholder = ({ chart }: ReleaseName): string => `REPO/${chart.name}`;

const escaped = (text: string, special: RegExp): string => text.replace(special, '\\$&');

/** Unsets a value with an empty string, because with `--reuse-values` a null would keep the old value. */
function setFlag({ path, value = '' }: Setting): string[] {
  const key = path.map((each) => escaped(String(each), /[\\.,=[]/g)).join('.');
  const flag = /^(\d+|true|false|null)$/i.test(value) ? '--set-string' : '--set';
  return [flag, `${key}=${escaped(value, /[\\,{]/g)}`];
}

/** Undefined with --cluster, which Helm has no flag for. */
export function helmCommand({ namespace, connectionFlags }: Address, ...words: string[]): string | undefined {
  if (connectionFlags.includes('--cluster')) return undefined;
  const connection = connectionFlags.flatMap((word, index) => {
    const flag = CONNECTION_FLAGS.get(word);
    if (word === '--insecure-skip-tls-verify') return '--kube-insecure-skip-tls-verify';
    return flag ? [flag, connectionFlags[index + 1] ?? ''] : [];
  });
  return ['helm', ...words, '-n', namespace, ...connection].map(shellWord).join(' ');
}

/**
 * A `helm upgrade` command. It names the deployed chart version, since Helm would otherwise use the newest. Undefined
 * for a value in a list, because `--set` would replace the whole list.
 */
export function upgradeCommand(address: Address, release: ReleaseName, settings: Setting[]): string | undefined {
  if (settings.some(({ path }) => path.some((key) => typeof key === 'number'))) return undefined;
  const { name, namespace, chart } = release;
  const version = chart.version ? ['--version', chart.version] : [];
  const flags = [...version, '--reuse-values', ...settings.flatMap(setFlag)];
  return helmCommand({ ...address, namespace }, 'upgrade', name, chartPlaceholder(release), ...flags);
}
