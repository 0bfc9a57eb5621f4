import type { Cluster } from '../kube/cluster.ts';
import type { StatusReport } from '../status/report.ts';
import type { Input } from './command.ts';

export type AddRoles = (report: StatusReport) => Promise<StatusReport>;

/** With `--app` or `--app-file`, adds each replica's role and lag to a report. Otherwise that code isn't loaded. */
export async function rolesFor(cluster: Cluster, input: Input): Promise<AddRoles> {
  if (!input.has('app') && !input.has('app-file')) return async (report) => report;
  const [{ readApp }, { withRoles }] = await Promise.all([import('./read-app.ts'), import('../status/roles.ts')]);
  const inquiry = { cluster, settings: await readApp(input), signal: new AbortController().signal };
  return (report) => withRoles(inquiry, report);
}
