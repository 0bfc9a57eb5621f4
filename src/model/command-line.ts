export const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** Where a suggested command must point, so that pasting it in another shell reaches the same cluster. */
export interface Address {
  namespace: string;
  /** Such as `['--context', 'eu-1']`. Never a credential. */
  connectionFlags: string[];
}

/** A kubectl command for cluster-scoped objects. */
export const clusterCommand = ({ connectionFlags }: Address, ...words: string[]): string =>
  ['kubectl', ...words, ...connectionFlags].map(shellWord).join(' ');

export const kubectlCommand = (address: Address, ...words: string[]): string =>
  clusterCommand(address, ...words, '-n', address.namespace);

export const pluginCommand = (address: Address, ...words: string[]): string =>
  kubectlCommand(address, 'sts-storage', ...words);
