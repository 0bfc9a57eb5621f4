import type { Usage } from '../kube/usage.ts';
import type { Claim } from '../model/objects.ts';
import { toQuantity } from '../model/quantity.ts';
import { capacityOf, classOf, requestOf } from '../model/replicas.ts';
import { hasProvisioner } from '../model/static-volumes.ts';
import { existingClaimsOf, replicasInScale, volumeFlag, type RuleContext } from './findings/rule.ts';
import { namespacedNameOf } from './inventory/survey.ts';
import type { StatusReport, SetStatus, Sizing } from './report.ts';

export const NEARLY_FULL = 85;
export const FULL = 95;
const MOSTLY_EMPTY = 25;
/** How full the fullest disk is after a shrink. */
const AFTER_SHRINK = 50n;

const [MIB, GIB] = [2n ** 20n, 2n ** 30n];

export interface MeasuredClaim {
  claim: Claim;
  usage: Usage;
}

/** The PVCs of one volumeClaimTemplate. */
export interface TemplateClaims {
  template: string;
  claims: Claim[];
  /** Those that a kubelet has measured, the fullest first. */
  measured: MeasuredClaim[];
  isEachMountedOnce: boolean;
}

export const fullness = ({ percent, inodesPercent = 0 }: Usage): number => Math.max(percent, inodesPercent);

/** True for a directory on a node's disk or an NFS server. The kubelet then measures the whole filesystem, not the PVC. */
export const sharesFilesystem = ({ claim, usage }: MeasuredClaim): boolean =>
  usage.capacityBytes > 2 * Number(capacityOf(claim));

export const claimsByTemplateOf = (subject: RuleContext): TemplateClaims[] =>
  [...Map.groupBy(existingClaimsOf(replicasInScale(subject)), ({ template }) => template)].map(
    ([template, volumes]) => {
      const claims = [...new Set(volumes.map(({ claim }) => claim))];
      const measured = claims
        .flatMap((claim) => {
          const usage = subject.survey.usage.get(namespacedNameOf(claim));
          return usage ? { claim, usage } : [];
        })
        .sort((a, b) => fullness(b.usage) - fullness(a.usage));
      return { template, claims, measured, isEachMountedOnce: claims.length === volumes.length };
    },
  );

const largest = (sizes: bigint[]): bigint => sizes.reduce((a, b) => (a > b ? a : b));
const roundUp = (bytes: bigint, unit: bigint): bigint => ((bytes + unit - 1n) / unit) * unit;

function sizing(
  subject: RuleContext,
  disks: TemplateClaims,
  need: Sizing['need'],
  bytes: bigint,
  ...flags: string[]
): Sizing {
  const { template, claims, measured } = disks;
  const suggested = toQuantity(bytes);
  return {
    template,
    need,
    percent: Math.max(...measured.map(({ usage }) => fullness(usage))),
    size: toQuantity(largest(claims.map(requestOf))),
    suggested,
    changeBytes: Number(claims.reduce((sum, claim) => sum + bytes - requestOf(claim), 0n)),
    command: subject.plugin('resize', '--size', suggested, ...volumeFlag(subject, template), ...flags),
  };
}

export const classAllowsExpansion = ({ survey, lookup }: RuleContext, claim: Claim): boolean =>
  survey.unread.has('storageclasses') || lookup.classes.get(classOf(claim) ?? '')?.allowVolumeExpansion === true;

/** 50% larger, rounded up, with the flags that a resize of `claim` needs. */
export function largerSize(
  subject: RuleContext,
  disks: TemplateClaims,
  claim: Claim,
): [bytes: bigint, ...flags: string[]] {
  const size = largest(disks.claims.map(requestOf));
  return [
    roundUp((size * 3n) / 2n, size >= GIB ? GIB : MIB),
    ...(classAllowsExpansion(subject, claim) ? [] : ['--allow-copy']),
  ];
}

export function suggestedGrowth(subject: RuleContext, disks: TemplateClaims): Sizing | undefined {
  const [fullest] = disks.measured;
  if (!fullest || fullness(fullest.usage) < NEARLY_FULL || sharesFilesystem(fullest)) return undefined;
  return sizing(subject, disks, 'grow', ...largerSize(subject, disks, fullest.claim));
}

/** Whether a smaller PVC would get a smaller disk. */
function followsItsClaim({ survey, lookup }: RuleContext, { claim, usage }: MeasuredClaim): boolean {
  const className = classOf(claim);
  const isProvisioned = survey.unread.has('storageclasses')
    ? Boolean(className)
    : hasProvisioner(lookup.classes.get(className ?? ''));
  // A disk much larger than its PVC's request has the provider's minimum size, or is part of a larger disk.
  const most = requestOf(claim) + GIB;
  const isAsAsked = capacityOf(claim) >= requestOf(claim) && capacityOf(claim) < most && usage.capacityBytes < most;
  return isProvisioned && isAsAsked;
}

/** In whole GiB, as providers sell them. One disk that wasn't measured might be the full one, so all must be. */
export function suggestedShrink(subject: RuleContext, disks: TemplateClaims): Sizing | undefined {
  const { measured, isEachMountedOnce } = disks;
  const { status } = subject;
  if (!status.exists || status.operation || status.parked || !isEachMountedOnce) return undefined;
  const isSpare = (disk: MeasuredClaim): boolean =>
    fullness(disk.usage) <= MOSTLY_EMPTY && followsItsClaim(subject, disk);
  if (measured.length < Math.max(1, subject.pods ? 1 : status.desired) || !measured.every(isSpare)) return undefined;
  const needs = measured.map(({ claim, usage }) => (capacityOf(claim) * BigInt(fullness(usage))) / AFTER_SHRINK);
  const bytes = roundUp(largest([GIB, ...needs]), GIB);
  if (measured.some(({ claim }) => requestOf(claim) < bytes + GIB)) return undefined;
  return sizing(subject, disks, 'shrink', bytes, '--allow-shrink');
}

export function sizingOf(subject: RuleContext): Sizing[] | undefined {
  const found = claimsByTemplateOf(subject).flatMap(
    (disks) => suggestedGrowth(subject, disks) ?? suggestedShrink(subject, disks) ?? [],
  );
  return found.length > 0 ? found : undefined;
}

export function sizingTotals(sets: SetStatus[]): StatusReport['sizing'] {
  const all = sets.flatMap((set) => set.sizing ?? []);
  const total = (wanted: Sizing['need']): number =>
    all.reduce((sum, { need, changeBytes }) => sum + (need === wanted ? Math.abs(changeBytes) : 0), 0);
  return all.length > 0 ? { addBytes: total('grow'), saveBytes: total('shrink') } : undefined;
}
