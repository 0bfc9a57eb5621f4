import { keyOf, type Usage } from '../../inventory/survey/survey.ts';
import { formatBytes, toQuantity } from '../../model/quantity.ts';
import { capacityOf, classOf, requestOf } from '../../model/replicas.ts';
import { finding } from '../catalog.ts';
import { claimsOf, current, firstFew, lines, volumeFlag, type Rule } from './case.ts';

export const NEARLY_FULL = 85;
export const FULL = 95;

const fullness = ({ percent, inodesPercent = 0 }: Usage): number => Math.max(percent, inodesPercent);

const describe = (claim: string, { percent, inodesPercent = 0, usedBytes, capacityBytes }: Usage): string =>
  inodesPercent > percent
    ? `${claim} has used ${inodesPercent}% of its inodes.`
    : `${claim} is ${percent}% full: ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}.`;

/** Half as much again, in a round unit. */
function roomier(bytes: bigint): string {
  const unit = bytes >= 2n ** 30n ? 2n ** 30n : 2n ** 20n;
  return toQuantity((((bytes * 3n) / 2n + unit - 1n) / unit) * unit);
}

export const nearlyFull: Rule = (subject) =>
  [...Map.groupBy(claimsOf(current(subject)), ({ template }) => template)].flatMap(([template, volumes]) => {
    const full = volumes
      .flatMap(({ claim }) => {
        const usage = subject.survey.usage.get(keyOf(claim));
        return usage && fullness(usage) >= NEARLY_FULL ? { claim, usage } : [];
      })
      .sort((a, b) => fullness(b.usage) - fullness(a.usage));
    const [worst] = full;
    if (!worst) return [];
    const severity = fullness(worst.usage) >= FULL ? 'error' : 'warning';
    const message = lines(...firstFew(full.map(({ claim, usage }) => describe(claim.metadata.name, usage))));
    if (worst.usage.capacityBytes > 2 * Number(capacityOf(worst.claim))) {
      const fix =
        "The filesystem is far larger than the claim, so it is shared. Free space on it: a resize won't help.";
      return finding('disk-nearly-full', severity, message, fix);
    }
    const size = roomier(volumes.map(({ claim }) => requestOf(claim)).reduce((a, b) => (a > b ? a : b)));
    const resize = ['--size', size, ...volumeFlag(subject, template)];
    const expands =
      subject.survey.unread.has('storageclasses') ||
      subject.lookup.classes.get(classOf(worst.claim) ?? '')?.allowVolumeExpansion;
    const fix = expands
      ? ['Grow the volumes:', subject.plugin('resize', ...resize)]
      : ["Its class can't expand, so copy to larger volumes:", subject.plugin('resize', ...resize, '--allow-copy')];
    return finding('disk-nearly-full', severity, message, ...fix);
  });
