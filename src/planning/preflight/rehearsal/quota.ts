import type { Claim, Pod, ResourceQuota } from '../../../model/objects.ts';
import { millisOf } from '../../../model/quantity.ts';
import { classOf, requestOf } from '../../../model/replicas.ts';
import { requestsOf } from '../../plan/placement/requests.ts';
import type { DryRunAnswer } from './dry-run.ts';

// A dry run of a pod or PVC is counted on top of the one that it replaces, so the quota's room is worked out here.

/** How much of a quota's resource an object uses, in thousandths. */
type Usage = (resource: string) => bigint;

const ONE = 1000n;

export function claimUsage(claim: Claim): Usage {
  const ofItsClass = `${classOf(claim)}.storageclass.storage.k8s.io/`;
  return (resource) => {
    const what = resource.replace(ofItsClass, '').replace('count/', '');
    if (what === 'requests.storage') return requestOf(claim) * ONE;
    return what === 'persistentvolumeclaims' ? ONE : 0n;
  };
}

/** The next pod uses what the present one frees, so it only matters which resources count. */
export function podUsage(pod: Pod): Usage {
  const used = ['pods', ...requestsOf(pod).keys()];
  return (resource) => (used.includes(resource.replace(/^(count\/|requests\.|limits\.)/, '')) ? 1n : 0n);
}

/** Turns `over-quota` into `allowed` if every quota has room for `needed` once the `freed` objects have gone. */
export function afterFreeing<T>(
  answer: DryRunAnswer<T>,
  quotas: ResourceQuota[],
  needed: Usage,
  freed: Usage[],
): DryRunAnswer<T> {
  if (answer.is !== 'over-quota') return answer;
  for (const { metadata, spec = {}, status } of quotas) {
    const isScoped = (spec.scopes ?? spec.scopeSelector) !== undefined;
    if (isScoped && !answer.said.includes(`exceeded quota: ${metadata.name},`)) continue;
    for (const [resource, hard] of Object.entries(spec.hard ?? {})) {
      const used = status?.used?.[resource] ?? '0';
      const left = freed.reduce((rest, usage) => rest - usage(resource), millisOf(used));
      if (needed(resource) > 0n && (left > 0n ? left : 0n) + needed(resource) > millisOf(hard))
        return { is: 'refused', said: `quota ${metadata.name} limits ${resource} to ${hard}, and ${used} is in use` };
    }
  }
  return { is: 'allowed' };
}
