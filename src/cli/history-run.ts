import { readSet } from '../kube/read.ts';
import { setKey } from '../model/marks.ts';
import { EXIT } from '../model/problem.ts';
import { historyDocument, historyLines } from '../output/format/history.ts';
import { printDocument } from '../output/terminal/document.ts';
import { printLines, textWidth } from '../output/terminal/terminal.ts';
import { readHistory } from '../status/history.ts';
import type { Input } from './command.ts';
import { connectToCluster } from './connect.ts';
import { notFound } from './find-set.ts';
import { requireTarget } from './targets.ts';

export async function runHistory(input: Input): Promise<number> {
  requireTarget('history', input);
  const cluster = await connectToCluster(input);
  try {
    const set = { namespace: cluster.namespace, name: input.name ?? '' };
    const entries = await readHistory(cluster, set);
    if (entries.length === 0 && !(await readSet({ ...set, cluster }))) throw await notFound(cluster, set.name);
    const format = input.text('output') as 'json' | 'yaml' | undefined;
    if (format)
      printDocument(format, 'History', { context: cluster.context, ...set, entries: historyDocument(entries) });
    else printLines(process.stdout, historyLines(setKey(set.namespace, set.name), entries, textWidth(process.stdout)));
    return EXIT.done;
  } finally {
    cluster.close();
  }
}
