import type { Finding } from '../../model/finding.ts';
import { WRITABLE_MODES } from '../../model/goal.ts';
import { hasUnfinishedRestarts } from '../../model/marks.ts';
import type { ClaimTemplate } from '../../model/objects.ts';
import { outlivesPod, staysBehind, claimNamesOf } from '../../model/pods.ts';
import { formatSize, toQuantity } from '../../model/quantity.ts';
import { accessModeOf, classOf, requestOf, templatesOf } from '../../model/replicas.ts';
import { listOf } from '../../model/wording.ts';
import { isStatefulSet, kindOf } from '../../model/workload.ts';
import { finding } from '../catalog.ts';
import {
  existingClaimsOf,
  replicasInScale,
  firstFew,
  isInTurn,
  lastWarning,
  lines,
  verb,
  volumeFlag,
  type RuleContext,
  type FindingRule,
} from './rule.ts';

const nameOf = (claim: ClaimTemplate): string => claim.metadata?.name ?? '';

function difference(what: string, template: ClaimTemplate, odd: ClaimTemplate[], valueOf: Aspect['valueOf']): string {
  const groups = [...Map.groupBy(odd, valueOf)].map(
    ([value, claims]) => `${listOf(claims.map(nameOf))} ${verb(claims, 'has', 'have')} ${value ?? 'none'}`,
  );
  const wanted = valueOf(template) ?? 'none';
  return lines(
    `The volumeClaimTemplate ${nameOf(template)} has ${what} ${wanted}, but ${firstFew(groups).join('; ')}.`,
  );
}

function sizeDiffers(subject: RuleContext, template: ClaimTemplate, claims: ClaimTemplate[]): Finding[] {
  const odd = claims.filter((claim) => requestOf(claim) !== requestOf(template));
  if (odd.length === 0) return [];
  const largest = odd.map(requestOf).reduce((a, b) => (a > b ? a : b), requestOf(template));
  return [
    finding(
      'claim-differs',
      'warning',
      difference('size', template, odd, (claim) => formatSize(requestOf(claim))),
      'Resize the template and every PVC to the largest size:',
      subject.plugin('resize', '--size', toQuantity(largest), ...volumeFlag(subject, nameOf(template))),
    ),
  ];
}

interface Aspect {
  what: string;
  flag: string;
  valueOf(claim: ClaimTemplate): string | undefined;
}

const ASPECTS: Aspect[] = [
  { what: 'StorageClass', flag: '--to-class', valueOf: (claim) => classOf(claim) || undefined },
  {
    what: 'VolumeAttributesClass',
    flag: '--to-attributes-class',
    valueOf: (claim) =>
      claim.spec?.volumeAttributesClassName || claim.status?.currentVolumeAttributesClassName || undefined,
  },
];

function classDiffers(
  subject: RuleContext,
  template: ClaimTemplate,
  claims: ClaimTemplate[],
  aspect: Aspect,
): Finding[] {
  const wanted = aspect.valueOf(template);
  const odd = claims.filter((claim) => aspect.valueOf(claim) !== wanted);
  const values = new Set(claims.map(aspect.valueOf));
  // A template with no StorageClass takes the default, so its PVCs need only agree with each other.
  if (odd.length === 0 || (aspect.flag === '--to-class' && wanted === undefined && values.size === 1)) return [];
  const theirs = odd.map(aspect.valueOf).find(Boolean);
  const migrate = (to: string): string =>
    subject.plugin('migrate', aspect.flag, to, ...volumeFlag(subject, nameOf(template)));
  return [
    finding(
      'claim-differs',
      'warning',
      difference(aspect.what, template, odd, aspect.valueOf),
      `Change the template and every PVC to the ${aspect.what} that you want:`,
      ...[wanted, theirs].flatMap((to) => (to ? migrate(to) : [])),
    ),
  ];
}

function accessModeDiffers(subject: RuleContext, template: ClaimTemplate, claims: ClaimTemplate[]): Finding[] {
  // `--access-mode` can set only one writable mode, so there is no fix to suggest for others.
  const canBeFixed = [template, ...claims].every((each) => WRITABLE_MODES.includes(accessModeOf(each) ?? ''));
  const aspect = { what: 'access mode', flag: '--access-mode', valueOf: accessModeOf };
  return canBeFixed ? classDiffers(subject, template, claims, aspect) : [];
}

export const claimsDiffer: FindingRule = (subject) => {
  if (!subject.set || !subject.exists || subject.status.operation) return [];
  const byTemplate = Map.groupBy(existingClaimsOf(replicasInScale(subject)), ({ template }) => template);
  return templatesOf(subject.set).flatMap((template) => {
    const claims = (byTemplate.get(nameOf(template)) ?? []).map(({ claim }) => claim);
    return [
      ...sizeDiffers(subject, template, claims),
      ...ASPECTS.flatMap((aspect) => classDiffers(subject, template, claims, aspect)),
      ...accessModeDiffers(subject, template, claims),
    ];
  });
};

export const claimsUnbound: FindingRule = (subject) => {
  const { survey, lookup } = subject;
  if (survey.unread.has('persistentvolumeclaims')) return [];
  const troubled = replicasInScale(subject)
    .filter(({ name }) => !isInTurn(subject, name))
    .flatMap(({ pod, volumes }) =>
      volumes.flatMap(({ claimName, claim }) => {
        // A pod that predates a new or renamed volumeClaimTemplate gets that PVC when it restarts.
        if (pod && subject.set && hasUnfinishedRestarts(subject.set) && !claimNamesOf(pod).includes(claimName))
          return [];
        if (!claim) return pod ? { claimName, why: "doesn't exist" } : [];
        const { phase } = claim.status ?? {};
        if (phase === 'Lost') return { claimName, why: `has lost its PV ${claim.spec.volumeName}` };
        if (phase !== 'Pending') return [];
        const className = classOf(claim);
        if (className && !survey.unread.has('storageclasses') && !lookup.classes.has(className)) {
          return { claimName, why: `asks for StorageClass ${className}, which doesn't exist` };
        }
        // With no warning Event, it is being provisioned, or waits for a pod whose own finding says more.
        const warning = lastWarning(subject, claim);
        return warning ? { claimName, why: `has no PV: ${warning.replace(/\.$/, '')}` } : [];
      }),
    );
  const [first] = troubled;
  if (!first) return [];
  const [headline, ...rest] = firstFew([...new Set(troubled.map(({ claimName, why }) => `PVC ${claimName} ${why}.`))]);
  return [
    finding(
      'claim-unbound',
      'error',
      lines(headline, ...rest),
      'See its Events:',
      subject.kubectl('events', '--for', `pvc/${first.claimName}`),
    ),
  ];
};

export const claimsTerminating: FindingRule = (subject) =>
  existingClaimsOf(replicasInScale(subject).filter(({ name }) => !isInTurn(subject, name)))
    .filter(({ claim }) => claim.metadata.deletionTimestamp && claim.spec.volumeName)
    // An operation that holds a PVC with no pod has its own finding.
    .filter(() => kindOf(subject.name) !== 'pvc' || !subject.status.operation)
    .map(({ claimName, claim, volume, mountedBy }) => {
      const fate = mountedBy
        ? "nothing creates it again, and the replica can't start"
        : 'the replica gets an empty volume';
      const message = `PVC ${claimName} has been deleted. When its pod stops, ${fate}.`;
      const volumeName = claim.spec.volumeName ?? '';
      if (volume?.spec.persistentVolumeReclaimPolicy === 'Retain') {
        return finding('claim-terminating', 'error', lines(message, `Its data will stay on PV ${volumeName}.`));
      }
      const retain = '{"spec":{"persistentVolumeReclaimPolicy":"Retain"}}';
      return finding(
        'claim-terminating',
        'error',
        lines(message),
        'Keep its data from being deleted with it:',
        subject.kubectl('patch', 'pv', volumeName, '-p', retain),
      );
    });

export const leftoverClaims: FindingRule = (subject) => {
  const claims = existingClaimsOf(subject.replicas.filter(({ leftover, pod }) => leftover && !pod)).map(
    ({ claim }) => claim,
  );
  if (claims.length === 0 || !subject.exists || !isStatefulSet(subject.name)) return [];
  const size = formatSize(claims.reduce((sum, claim) => sum + requestOf(claim), 0n));
  const left = `${listOf(claims.map(nameOf))} (${size}) ${verb(claims, 'has', 'have')} no replica.`;
  if (subject.status.desired === 0) {
    return [finding('leftover-claims', 'info', `It is scaled to zero, so ${left} Scaling up brings the data back.`)];
  }
  return [
    finding(
      'leftover-claims',
      'info',
      `${left} Scaling up would bring the old data back.`,
      'If you no longer need it:',
      subject.plugin('cleanup', '--leftovers'),
    ),
  ];
};

export const claimsOfRemovedTemplates: FindingRule = (subject) => {
  const inUse = existingClaimsOf(subject.replicas).map(({ claim }) => claim);
  const claims = subject.keptClaims.filter((claim) => !inUse.includes(claim));
  if (claims.length === 0 || !subject.exists || subject.status.operation) return [];
  const size = formatSize(claims.reduce((sum, claim) => sum + requestOf(claim), 0n));
  const message = `${listOf(claims.map(nameOf))} (${size}) ${verb(claims, 'is', 'are')} kept from a volumeClaimTemplate that was removed.`;
  return [finding('kept-claims', 'info', message, 'If you no longer need that data:', subject.plugin('cleanup'))];
};

export const nothingPersistent: FindingRule = (subject) => {
  const volumes = replicasInScale(subject).flatMap(({ pod }) => pod?.spec.volumes ?? []);
  const names = [...new Set(volumes.filter(staysBehind).map(({ name }) => name))];
  if (names.length === 0 || volumes.some(outlivesPod)) return [];
  const message = `It has no persistent volume. What it writes to ${listOf(names)} doesn't follow a pod that moves.`;
  return [finding('no-persistent-volume', 'info', message)];
};
