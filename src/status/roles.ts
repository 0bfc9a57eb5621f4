import { surveyApplication, type SurveyContext } from '../apps/survey.ts';
import { readPods, readSet } from '../kube/read.ts';
import { inParallel } from '../model/concurrency.ts';
import type { Finding } from '../model/finding.ts';
import { clusterFaultOf, rolesIn } from '../model/members.ts';
import type { StatusReport, SetStatus } from './report.ts';

const SETS_AT_ONCE = 4;

async function withRolesOf(inquiry: SurveyContext, status: SetStatus): Promise<SetStatus> {
  const place = { ...status, cluster: inquiry.cluster };
  const set = await readSet(place);
  if (!set) return status;
  const state = await surveyApplication(inquiry, set, await readPods(place, set));
  const [roles, fault] = [rolesIn(state), clusterFaultOf(state.members)];
  const findings: Finding[] = fault ? [{ id: 'app-health', severity: 'warning', message: `${fault}.`, fix: '' }] : [];
  return {
    ...status,
    severity: fault && status.severity !== 'error' ? 'warning' : status.severity,
    replicas: status.replicas.map((replica) => ({ ...replica, ...roles?.[replica.name] })),
    findings: [...status.findings, ...findings],
  };
}

/** For `status --app`. */
export async function withRoles(inquiry: SurveyContext, report: StatusReport): Promise<StatusReport> {
  return {
    ...report,
    statefulSets: await inParallel(report.statefulSets, SETS_AT_ONCE, (set) => withRolesOf(inquiry, set)),
  };
}
