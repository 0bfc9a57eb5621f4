import { pluginCommand, type Address } from '../../model/command-line.ts';
import { setKey } from '../../model/marks.ts';
import { listOf } from '../../model/wording.ts';
import { argoCommand, deployStep, fluxCommand } from '../../planning/plan/owners/deploy-commands.ts';
import { describeSource } from '../../planning/plan/owners/detect.ts';
import { helmCommand } from '../../planning/plan/owners/helm/command.ts';
import { finding } from '../catalog.ts';
import type { FailedDeploy } from '../inventory/gather/failed-deploys.ts';
import { lines, type FindingRule } from './rule.ts';

/** The command that prints the manifests that were rejected. */
function printCommand(address: Address, { source, revision, path = '.' }: FailedDeploy): string | undefined {
  if (source.tool === 'argo') return argoCommand(source, 'manifests');
  if (source.tool === 'flux' && source.kind === 'Kustomization')
    return fluxCommand(address, source, 'build', '--path', path);
  if (!revision) return undefined;
  const { name, namespace, version } = revision;
  return helmCommand({ ...address, namespace }, 'get', 'manifest', name, '--revision', String(version));
}

export const deployFailed: FindingRule = ({ namespace, name, survey, entry, status }) => {
  const deploy = survey.failedDeploys.get(setKey(namespace, name));
  if (!deploy || status.operation) return [];
  const address = { namespace, connectionFlags: survey.connectionFlags };
  const { source, objects, at } = deploy;
  const failed = `The last ${source.tool === 'helm' ? 'upgrade' : 'sync'} of ${describeSource(source)} failed, because it changes immutable fields of ${listOf(objects)}.`;

  const last = entry?.journal?.history.findLast(
    ({ state, plan }) => state === 'done' && (plan.template ?? plan.namedClaims),
  );
  const isSinceFailure = last && at !== undefined && Date.parse(last.startedAt) >= Date.parse(at);
  if (last?.goal.command === 'apply' && isSinceFailure) {
    const { why, command } = deployStep(address, source);
    const message = lines(`${failed} They have been changed since.`);
    return [finding('deploy-failed', 'info', message, why, ...(command ? [command] : []))];
  }

  const print = printCommand(address, deploy);
  const apply = pluginCommand(address, 'apply', '-f', '-');
  const fix = [
    last && last.goal.command !== 'apply'
      ? `If it only lacks the ${last.goal.command} of ${last.startedAt}, put that change in its source. Otherwise, make the cluster match it`
      : 'To make the cluster match it',
    source.tool === 'flux' && source.kind === 'Kustomization' ? ', from a checkout of its repository:' : ':',
  ].join('');
  return [
    finding(
      'deploy-failed',
      'warning',
      lines(failed),
      fix,
      print ? `${print} | ${apply}` : pluginCommand(address, 'apply', '-f', 'MANIFESTS'),
    ),
  ];
};
