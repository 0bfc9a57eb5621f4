import { Problem } from '../../../model/problem.ts';

export const LIMITS = {
  /** Of all files together. */
  bytes: 64 * 1024 * 1024,
  depth: 100,
  /** Keys and list items. A parser needs about a hundred bytes for each, however short it is. */
  entries: 5_000_000,
  /**
   * A file with more than `entriesOfAnySize` entries must have this many characters for each. kubectl's output has
   * several times as many.
   */
  charactersPerEntry: 7,
  entriesOfAnySize: 50_000,
  /** Names to look at in the directories. */
  directoryEntries: 20_000,
  /** What aliases may add to a file once they are written out. */
  aliasedValues: 100_000,
  /** Replicas times volumeClaimTemplates, over all StatefulSets. */
  replicaVolumes: 200_000,
};

export const DUMP_COMMAND = 'kubectl get sts,pods,pvc,pv,nodes,sc -o yaml';
export const SAVE_AGAIN = `Save the objects as YAML or JSON:\n${DUMP_COMMAND}`;

export const badFile = (message: string, fix?: string): Problem =>
  new Problem('usage', message, { id: 'bad-file', fix });

export const overLimit = (file: string, excess: string): Problem =>
  new Problem('usage', `${file} ${excess}, which is the limit.`, {
    id: 'file-limit',
    fix: `Save one namespace at a time, as kubectl prints it:\n${DUMP_COMMAND} -n NAMESPACE`,
  });
