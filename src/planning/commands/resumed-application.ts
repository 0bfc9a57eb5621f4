import { profilesFor } from '../../apps/catalog.ts';
import type { Operation } from '../../journal/record.ts';
import { STATEFULSETS } from '../../kube/kinds.ts';
import { readSet } from '../../kube/read.ts';
import { NONE } from '../../model/app-names.ts';
import { notice, refusal, warning, type Finding } from '../../model/finding.ts';
import type { Settings } from '../../model/goal.ts';
import { listOf } from '../../model/wording.ts';
import { isSelectedBy, siblingsOf } from '../plan/group.ts';
import type { Session } from '../session.ts';

/**
 * For `resume`: says which profile and group the operation continues with. They are those of its plan, unless this
 * command line has `--app` or `--group`. `group` is set if it changes.
 */
export async function reviewResumed(
  { cluster, given }: Session,
  { plan, needs }: Operation,
  { app, appFile }: Settings,
): Promise<{ findings: Finding[]; group?: string[] }> {
  const findings: Finding[] = [];
  const selector = given.group === NONE ? undefined : given.group;
  const hasNoChoice = (plan.app ?? app ?? appFile) === undefined && !needs.includes('gate');
  const set = hasNoChoice || selector !== undefined ? await readSet({ ...plan, cluster }) : undefined;
  if (hasNoChoice && set && (set.spec.replicas ?? 1) > 1 && profilesFor(set.spec.template.spec).length > 0) {
    const message = 'This operation began without a profile, so only readiness is checked.';
    findings.push(warning('app-suggested', message, 'To wait for each replica to catch up, add --app auto.'));
  }
  if (plan.app !== undefined && plan.app !== NONE && (app ?? appFile) === undefined)
    findings.push(
      notice('app-chosen', `The run continues with the profile ${plan.app}.`, 'To turn that off, add --app none.'),
    );

  let group: string[] | undefined;
  if (set && selector !== undefined) {
    if (!isSelectedBy(selector, set))
      findings.push(refusal('group', `--group ${selector} doesn't match ${plan.name} itself.`, ''));
    const sets = await cluster.list(STATEFULSETS, { namespace: plan.namespace });
    group = siblingsOf(set, { sets, pods: [], budgets: [], openPlans: [] }, given).map(({ name }) => name);
  }
  if (given.group === NONE) group = [];
  const others = group ?? plan.group ?? [];
  if (others.length > 0)
    findings.push(
      notice(
        'group',
        `${listOf([plan.name, ...others].sort())} count as one database. Only one of its pods is stopped at a time.`,
        '',
      ),
    );
  return { findings, group };
}
