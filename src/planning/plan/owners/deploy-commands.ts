import { shellWord, type Address } from '../../../model/command-line.ts';
import { describeSource, type ArgoSource, type FluxSource, type Source } from './detect.ts';
import type { OwnerReview } from './intent.ts';
import type { NextStep } from './next-step.ts';

export const argoCommand = ({ name, namespace }: ArgoSource, verb: string): string =>
  ['argocd', 'app', verb, namespace ? `${namespace}/${name}` : name].map(shellWord).join(' ');

/** flux takes kubectl's connection flags. */
export const fluxCommand = (
  { connectionFlags }: Address,
  { kind, name, namespace }: FluxSource,
  verb: string,
  ...flags: string[]
): string =>
  ['flux', verb, kind.toLowerCase(), name, ...flags, '-n', namespace, ...connectionFlags].map(shellWord).join(' ');

/** How to deploy once the immutable fields match. */
export function deployStep(address: Address, source: Source | undefined): NextStep {
  switch (source?.tool) {
    case 'argo':
      return {
        why: `Sync ${describeSource(source)}. It doesn't retry a revision whose sync has failed:`,
        command: argoCommand(source, 'sync'),
      };
    case 'flux':
      return source.kind === 'HelmRelease'
        ? {
            why: `Resume ${describeSource(source)} if it is suspended. It may have run out of retries, so have it upgrade again:`,
            command: fluxCommand(address, source, 'reconcile', '--reset'),
          }
        : {
            why: `Unless it is suspended, ${describeSource(source)} applies its source at its next retry. To do that now:`,
            command: fluxCommand(address, source, 'reconcile'),
          };
    case 'helm':
      return { why: `Run helm upgrade for release ${source.name}, with the same chart and values.` };
    default:
      return { why: 'Deploy the manifests as usual.' };
  }
}

/** After the rollback of an `apply`, the user knows which edit to take back, so no value needs to be guessed. */
export const withRevertAdvice = ({ findings }: OwnerReview): OwnerReview => ({
  findings: findings.filter(({ id }) => id !== 'source-outdated'),
  next: [{ why: 'Revert the change in your manifests or values too. Until then, deploying them fails.' }],
});
