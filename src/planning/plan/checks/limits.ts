import { volumesOf } from '../../../model/plan.ts';
import { bytesOf, formatSize, toQuantity } from '../../../model/quantity.ts';
import { addedTemplates } from '../../../model/set-fields.ts';
import { demandOf } from '../demand.ts';
import { requestedShapeOf } from '../volumes.ts';
import type { Check, Verdict } from './check.ts';

export const quota: Check = {
  id: 'quota',
  judge({ plan, snapshot }) {
    const demand = demandOf(plan, snapshot);
    return snapshot.quotas
      .filter(({ spec }) => !spec?.scopes && !spec?.scopeSelector)
      .flatMap(({ metadata, spec, status }) =>
        Object.entries(spec?.hard ?? {}).flatMap(([resource, hard]): Verdict[] => {
          const [more, used] = [demand.get(resource) ?? 0n, bytesOf(status?.used?.[resource])];
          if (more <= 0n) return [];
          const isSize = resource.endsWith('requests.storage');
          const show = isSize ? formatSize : String;
          const enough = (isSize ? toQuantity : String)(used + more);
          const message = `ResourceQuota ${metadata.name} allows ${isSize ? formatSize(hard) : hard} of ${resource}; ${show(used)} is in use or planned, and this needs ${show(more)} more.`;
          if (used + more <= bytesOf(hard)) return isSize ? [{ severity: 'info', message, fix: '' }] : [];
          return [{ message, fix: `Raise it to ${enough}, or select fewer replicas at once with --replica.` }];
        }),
      );
  },
};

export const limitRange: Check = {
  id: 'limit-range',
  judge({ plan, snapshot }) {
    const changed = volumesOf(plan).filter(({ action }) => action !== 'keep' && action !== 'modify');
    const sizes = new Set([...changed, ...(plan.template?.claims ?? [])].map(({ to }) => to.size));
    const change = plan.template?.set;
    for (const template of change ? addedTemplates(change) : []) sizes.add(requestedShapeOf(template).size);
    return snapshot.limitRanges.flatMap(({ metadata, spec }) =>
      (spec?.limits ?? [])
        .filter(({ type }) => type === 'PersistentVolumeClaim')
        .flatMap(({ min, max }) =>
          [...sizes].flatMap((size) => {
            const tooLarge = max?.storage !== undefined && bytesOf(size) > bytesOf(max.storage);
            if (!tooLarge && bytesOf(size) >= bytesOf(min?.storage)) return [];
            const bound = tooLarge
              ? `at most ${formatSize(max.storage ?? '0')}`
              : `at least ${formatSize(min?.storage ?? '0')}`;
            return {
              message: `LimitRange ${metadata.name} requires PVCs of ${bound}, and these would request ${formatSize(size)}.`,
              fix: 'Choose a size within it, or change the LimitRange.',
            };
          }),
        ),
    );
  },
};
