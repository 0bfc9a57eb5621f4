import { distinct } from '../../model/change-text.ts';
import type { Finding } from '../../model/finding.ts';
import type { RunResult, SetResult } from '../../model/outcome.ts';
import { qualifiedSetName } from './changes.ts';

const MOST_NAMES = 3;

export const identityOf = ({ id, message }: { id: string; message: string }): string => `${id}\n${message}`;

/** Every finding of a run, once. In a fleet each names its StatefulSets, and those that share one share its line. */
export function findingsOf({ scope, findings, sets }: RunResult): Finding[] {
  const all = [
    ...findings.map((finding) => ({ finding, owners: [] })),
    ...sets.flatMap((set) =>
      set.findings.map((finding) => ({ finding, owners: scope === 'many' ? [qualifiedSetName(set)] : [] })),
    ),
  ];
  const groups = Map.groupBy(all, ({ finding }) => `${identityOf(finding)}\n${finding.fix}`);
  return [...groups.values()].flatMap((group) => {
    const finding = group[0]?.finding;
    const owners = distinct(group.flatMap((each) => each.owners));
    if (!finding || owners.length === 0) return finding ?? [];
    const more = owners.length > MOST_NAMES ? ` and ${owners.length - MOST_NAMES} more` : '';
    return { ...finding, message: `${owners.slice(0, MOST_NAMES).join(', ')}${more}: ${finding.message}` };
  });
}

/** Leaves out the findings that were shown already. A dry run ends right below them, so it doesn't repeat their advice either. */
export function withoutFindings(result: RunResult, identities: ReadonlySet<string>): RunResult {
  const keep = (findings: Finding[]): Finding[] => findings.filter((each) => !identities.has(identityOf(each)));
  const newAdvice = ({ findings, next }: SetResult): SetResult['next'] =>
    result.outcome === 'planned'
      ? next.filter(({ why, command }) => command ?? !findings.some(({ fix }) => fix === why))
      : next;
  return {
    ...result,
    findings: keep(result.findings),
    sets: result.sets.map((set) => ({ ...set, findings: keep(set.findings), next: newAdvice(set) })),
  };
}
