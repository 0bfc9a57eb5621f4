import type { Pod } from '../../model/objects.ts';
import { crashedContainers, isCrashing } from '../../model/pods.ts';
import { formatBytes, toQuantity } from '../../model/quantity.ts';
import { finding } from '../catalog.ts';
import { namespacedNameOf } from '../inventory/survey.ts';
import {
  classAllowsExpansion,
  claimsByTemplateOf,
  FULL,
  fullness,
  suggestedGrowth,
  largerSize,
  NEARLY_FULL,
  suggestedShrink,
  type MeasuredClaim,
} from '../sizing.ts';
import { replicasInScale, firstFew, lines, volumeFlag, type RuleContext, type FindingRule } from './rule.ts';

function describe({ claim, usage: { percent, inodesPercent = 0, usedBytes, capacityBytes } }: MeasuredClaim): string {
  const { name } = claim.metadata;
  return inodesPercent > percent
    ? `${name} has used ${inodesPercent}% of its inodes.`
    : `${name} is ${percent}% full: ${formatBytes(usedBytes)} of ${formatBytes(capacityBytes)}.`;
}

export const nearlyFull: FindingRule = (subject) =>
  claimsByTemplateOf(subject).flatMap((disks) => {
    const full = disks.measured.filter(({ usage }) => fullness(usage) >= NEARLY_FULL);
    const [worst] = full;
    if (!worst) return [];
    const severity = fullness(worst.usage) >= FULL ? 'error' : 'warning';
    const message = lines(...firstFew(full.map(describe)));
    const growth = suggestedGrowth(subject, disks);
    if (!growth) {
      const fix = "The filesystem is far larger than the PVC, so it is shared. Free space on it: a resize won't help.";
      return finding('disk-nearly-full', severity, message, fix);
    }
    const how = classAllowsExpansion(subject, worst.claim)
      ? 'Grow the volumes:'
      : "Its StorageClass doesn't allow expansion, so copy to larger volumes:";
    return finding('disk-nearly-full', severity, message, how, growth.command);
  });

/** The C library's words for ENOSPC and EDQUOT, and the names that runtimes and databases print in their place. */
const OUT_OF_SPACE =
  /no space left on device|dis[ck] quota exceeded|\bENOSPC\b|disk (?:is )?full|not enough (?:disk )?space/i;

/** Only the matching words are repeated, since the rest of a log may be confidential. */
function complaintOf({ survey }: RuleContext, pod: Pod | undefined): string | undefined {
  if (!pod || !isCrashing(pod)) return undefined;
  const messages = crashedContainers(pod).map(
    ({ state, lastState }) => (state?.terminated ?? lastState?.terminated)?.message,
  );
  return OUT_OF_SPACE.exec([...messages, survey.crashLogs.get(namespacedNameOf(pod))].join('\n'))?.[0];
}

/** For disks that no kubelet has measured. */
export const fullByCrashLog: FindingRule = (subject) =>
  claimsByTemplateOf(subject).flatMap((disks) => {
    const suspects = replicasInScale(subject).flatMap(({ name, pod, volumes }) => {
      const unmeasured = volumes.flatMap(({ claim }) =>
        claim && !subject.survey.usage.has(namespacedNameOf(claim)) ? claim : [],
      );
      const claim = unmeasured.find((each) => disks.claims.includes(each));
      const said = claim && complaintOf(subject, pod);
      if (!claim || !said) return [];
      const which = unmeasured.length > 1 ? `${claim.metadata.name}, or another of its volumes,` : claim.metadata.name;
      return { claim, text: `${which} is probably full: ${name} exited with "${said}".` };
    });
    const [first] = suspects;
    if (!first) return [];
    const [bytes, ...flags] = largerSize(subject, disks, first.claim);
    const command = subject.plugin(
      'resize',
      '--size',
      toQuantity(bytes),
      ...volumeFlag(subject, disks.template),
      ...flags,
    );
    return finding(
      'disk-nearly-full',
      'error',
      lines(...firstFew(suspects.map(({ text }) => text))),
      'Grow the volumes:',
      command,
    );
  });

export const mostlyEmpty: FindingRule = (subject) =>
  claimsByTemplateOf(subject).flatMap((disks) => {
    const [fullest] = disks.measured;
    const shrinkage = suggestedShrink(subject, disks);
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
