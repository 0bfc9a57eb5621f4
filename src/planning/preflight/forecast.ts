import type { Cluster } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import { readUsage } from '../../kube/usage.ts';
import type { Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import type { Forecast } from '../../model/outcome.ts';
import { copies, needsTurn, type Plan } from '../../model/plan.ts';
import { podOfReplica } from '../../model/workload.ts';
import { forecastOf, longOutageFindings, type Evidence } from '../plan/forecast.ts';

/** The size, the duration and the downtime that the user is asked to agree to. */
export async function forecastFor(
  cluster: Cluster,
  plan: Plan,
  settings: Settings,
  { pods: known, measured = {} }: Partial<Evidence>,
): Promise<{ forecast?: Forecast; findings: Finding[] }> {
  const { namespace } = plan;
  const replicas = plan.replicas.filter(needsTurn);
  if (replicas.length === 0) return { findings: [] };
  const pods = (known ?? (await cluster.list(PODS, { namespace }))).filter(
    ({ metadata }) => metadata.namespace === namespace,
  );
  const unsized = replicas.filter((replica) => copies(replica) && measured[replica.name]?.dataBytes === undefined);
  const { usage } = await readUsage(
    cluster,
    unsized.flatMap(({ name }) => podOfReplica(pods, name) ?? []),
  );
  const usedBytes = new Map(
    unsized
      .flatMap(({ volumes }) => volumes)
      .flatMap(({ claim }) => {
        const figures = usage.get(`${namespace}/${claim}`);
        return figures ? [[claim, figures.usedBytes] as const] : [];
      }),
  );
  const forecast = forecastOf(replicas, settings, { pods, usedBytes, measured });
  return { forecast, findings: longOutageFindings(plan, settings, forecast) };
}
