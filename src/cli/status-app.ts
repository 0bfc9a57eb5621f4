import type { Cluster } from '../kube/cluster.ts';
import type { Report } from '../status/report.ts';
import type { Input } from './command.ts';

export type Completion = (report: Report) => Promise<Report>;

/** Adds to a report what `--app` or `--app-file` asks for. Without them, none of that is loaded. */
export async function rolesFor(cluster: Cluster, input: Input): Promise<Completion> {
  if (!input.has('app') && !input.has('app-file')) return async (report) => report;
  const [{ readApp }, { withRoles }] = await Promise.all([import('./read-app.ts'), import('../status/roles.ts')]);
  const inquiry = { cluster, settings: await readApp(input), signal: new AbortController().signal };
  return (report) => withRoles(inquiry, report);
}
