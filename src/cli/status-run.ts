import { journalName } from '../journal/names.ts';
import type { Cluster } from '../kube/cluster.ts';
import { CONFIGMAPS } from '../kube/kinds.ts';
import { usageSource, type UsageLimits } from '../kube/usage.ts';
import { setKey } from '../model/marks.ts';
import { EXIT, Problem } from '../model/problem.ts';
import { parseSelector } from '../model/selectors.ts';
import { isStatefulSet } from '../model/workload.ts';
import { printReport, type StatusFormat } from '../output/terminal/status/print.ts';
import { describe } from '../status/describe.ts';
import { surveyCluster } from '../status/inventory/from-cluster.ts';
import { readJournals } from '../status/inventory/gather/operations.ts';
import type { JournalEntry, Scope } from '../status/inventory/survey.ts';
import { savedManifest } from '../status/saved-manifest.ts';
import type { Input } from './command.ts';
import { requireReported } from './find-set.ts';
import { includedKinds } from './include.ts';
import { rolesFor } from './status-app.ts';
import { secondsIn } from './values.ts';

function usageErrorIn(input: Input): string | undefined {
  const given = (flag: string): boolean => input.has(flag) || input.text(flag) !== undefined;
  const named = input.name !== undefined;
  if (named && given('selector')) return 'Give NAME or -l, not both.';
  if (named && given('all-namespaces')) return 'Give NAME or -A, not both. To name a namespace, use -n.';
  if (given('filename') && /\.(ya?ml|json)$/.test(input.name ?? ''))
    return `Give each file its own -f: -f ${input.name}.`;
  const live = given('filename') && ['watch', 'app', 'app-file', 'usage-timeout'].find(given);
  if (live) return `--${live} needs a cluster, so it can't be combined with -f.`;
  if (given('usage-timeout') && given('watch')) return "--usage-timeout can't be combined with --watch.";
  if (given('last-run') && !(named && given('watch'))) return "--last-run needs a StatefulSet's name, and --watch.";
  if (!given('saved-manifest')) return undefined;
  if (given('watch') || input.text('output') === 'wide')
    return "--saved-manifest can't be combined with --watch or -o wide.";
  return named && isStatefulSet(input.name ?? '') ? undefined : "--saved-manifest needs the StatefulSet's name.";
}

function usageLimitsIn(input: Input): UsageLimits | undefined {
  const timeout = input.text('usage-timeout');
  return timeout === undefined ? undefined : { seconds: secondsIn('usage-timeout', timeout), nodes: Infinity };
}

async function printManifest(entry: JournalEntry | undefined, key: string, format: StatusFormat): Promise<number> {
  const manifest = savedManifest(entry, key);
  const { printDocument } = await import('../output/terminal/document.ts');
  // The manifest's own apiVersion takes the place of ours.
  printDocument(format === 'json' ? 'json' : 'yaml', 'StatefulSet', manifest);
  return EXIT.done;
}

async function fromFile(input: Input, paths: string[], scope: Scope, format: StatusFormat): Promise<number> {
  const { surveyPaths } = await import('../status/inventory/from-file.ts');
  const survey = await surveyPaths(paths, scope);
  if (input.has('saved-manifest')) {
    const { namespace = '', name = '' } = survey.scope;
    const entry = survey.journals.find((each) => each.namespace === namespace && each.name === name);
    return printManifest(entry, setKey(namespace, name), format);
  }
  await printReport(describe(survey), format);
  return EXIT.done;
}

async function fromCluster(cluster: Cluster, input: Input, scope: Scope, format: StatusFormat): Promise<number> {
  const { namespace } = cluster;
  if (input.has('watch')) return (await import('./status-watch.ts')).watch(cluster, input, scope, format);
  if (input.has('saved-manifest') && scope.name !== undefined) {
    const configMap = await cluster.get(CONFIGMAPS, { namespace, name: journalName(scope.name) });
    const [entry] = await readJournals(configMap ? [configMap] : []);
    return printManifest(entry, setKey(namespace, scope.name), format);
  }
  const withRoles = await rolesFor(cluster, input);
  const usageOf = usageSource(cluster, usageLimitsIn(input));
  const report = await withRoles(describe(await surveyCluster(cluster, scope, usageOf)));
  await requireReported(cluster, report);
  await printReport(report, format);
  return EXIT.done;
}

export async function runStatus(input: Input): Promise<number> {
  const usageError = usageErrorIn(input);
  if (usageError) throw new Problem('usage', usageError);
  const format = (input.text('output') ?? 'normal') as StatusFormat;
  const [paths, labels] = [input.texts('filename'), input.text('selector')];
  const selector = labels === undefined ? undefined : parseSelector(labels);
  const scopeIn = (namespace: string | undefined): Scope => ({
    namespace: input.has('all-namespaces') ? undefined : namespace,
    name: input.name,
    selector,
    kinds: includedKinds(input),
  });
  if (paths.length > 0) return fromFile(input, paths, scopeIn(input.text('namespace')), format);

  const { connectToCluster } = await import('./connect.ts');
  const cluster = await connectToCluster(input);
  try {
    return await fromCluster(cluster, input, scopeIn(cluster.namespace), format);
  } finally {
    cluster.close();
  }
}
