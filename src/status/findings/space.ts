import { formatBytes } from '../../model/quantity.ts';
import { finding } from '../catalog.ts';
import { canExpand, disksOf, FULL, fullness, growthOf, NEARLY_FULL, shrinkageOf, type Disk } from '../sizing.ts';
import { firstFew, lines, type Rule } from './case.ts';

function describe({ claim, usage: { percent, inodesPercent = 0, usedBytes, capacityBytes } }: Disk): string {
  const { name } = claim.metadata;
  return inodesPercent > percent
    ? `${name} has used ${inodesPercent}% of its inodes.`
    : `${name} is ${percent}% full: ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}.`;
}

export const nearlyFull: Rule = (subject) =>
  disksOf(subject).flatMap((disks) => {
    const full = disks.measured.filter(({ usage }) => fullness(usage) >= NEARLY_FULL);
    const [worst] = full;
    if (!worst) return [];
    const severity = fullness(worst.usage) >= FULL ? 'error' : 'warning';
    const message = lines(...firstFew(full.map(describe)));
    const growth = growthOf(subject, disks);
    if (!growth) {
      const fix =
        "The filesystem is far larger than the claim, so it is shared. Free space on it: a resize won't help.";
      return finding('disk-nearly-full', severity, message, fix);
    }
    const how = canExpand(subject, worst.claim)
      ? 'Grow the volumes:'
      : "Its class can't expand, so copy to larger volumes:";
    return finding('disk-nearly-full', severity, message, how, growth.command);
  });

export const mostlyEmpty: Rule = (subject) =>
  disksOf(subject).flatMap((disks) => {
    const [fullest] = disks.measured;
    const shrinkage = shrinkageOf(subject, disks);
    if (!fullest || !shrinkage) return [];
    const { template, suggested, changeBytes, command } = shrinkage;
    return finding(
      'disk-mostly-empty',
      'info',
      lines(
        `The volumes of ${template} are mostly empty. At ${suggested} each, you would save ${formatBytes(-changeBytes)}.`,
        `The fullest: ${describe(fullest)}`,
      ),
      "If the data won't double soon, copy it to smaller volumes, which restarts each replica:",
      command,
    );
  });
