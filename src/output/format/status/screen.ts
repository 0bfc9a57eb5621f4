import { isMidTurn, type StatusReport } from '../../../status/report.ts';
import { unpaint } from '../colour.ts';
import { clean } from '../text.ts';
import { cell, type Layout } from './cells.ts';
import { claimLines } from './claims.ts';
import { detailLines, sizeOf } from './detail.ts';
import { downtimeOf, stepWord } from './operation.ts';
import { findingsCell, overviewLines, readyCell } from './overview.ts';

export function statusLines(report: StatusReport, layout: Layout): string[] {
  const [set] = report.statefulSets;
  const isAllInFile =
    report.file !== undefined &&
    report.statefulSets.length === 1 &&
    claimLines(report, { ...layout, detail: 'normal' }).length === 0;
  const isAlone = report.name !== undefined || isAllInFile;
  return isAlone && set ? detailLines(report, set, layout) : overviewLines(report, layout);
}

/** The replicas that an operation is busy with, or else the first ones. */
function focusOf(report: StatusReport, most: number): Layout['focus'] {
  const [set] = report.statefulSets;
  if (report.name === undefined || !set || set.replicas.length <= most) return undefined;
  const turns = (set.operation?.replicas ?? []).filter(({ stage }) => stage !== 'done');
  const notable = [...turns.filter(isMidTurn), ...set.replicas.filter(({ state }) => state !== 'ready')];
  return new Set([...new Set([...notable, ...turns, ...set.replicas].map(({ name }) => name))].slice(0, most));
}

const withoutFixes = <Holder extends Pick<StatusReport, 'findings'>>(holder: Holder): Holder => ({
  ...holder,
  findings: holder.findings.map((finding) => ({ ...finding, fix: '' })),
});

/** For `--watch`. It leaves out suggested commands: one that is cut to the window could lose its `--context`. */
export function linesThatFit(full: StatusReport, layout: Layout, room: number): { lines: string[]; isWhole: boolean } {
  const report = { ...withoutFixes(full), sizing: undefined, statefulSets: full.statefulSets.map(withoutFixes) };
  const whole = statusLines(report, layout);
  const focus = focusOf(report, Math.max(1, Math.floor((room - 10) / (full.statefulSets[0]?.operation ? 2 : 1))));
  const lines = whole.length <= room ? whole : statusLines(report, { ...layout, focus });
  return { lines: lines.slice(0, room), isWhole: lines === whole };
}

/** One line for each StatefulSet and replica, by name. In a pipe, `--watch` prints the lines that changed. */
export function factsOf({ name, statefulSets }: StatusReport): Map<string, string> {
  const facts = new Map<string, string>();
  for (const set of statefulSets) {
    const key = clean(`${set.namespace}/${set.name}`);
    facts.set(key, `${readyCell(set)} ready, ${unpaint(findingsCell(set, 'wide'))}`);
    const turns = new Map(set.operation?.replicas.map((turn) => [turn.name, turn]));
    for (const replica of name === undefined && !set.operation ? [] : set.replicas) {
      const turn = turns.get(replica.name);
      const parts = [
        replica.node ? `${replica.state} on ${cell(replica.node)}` : replica.state,
        ...replica.volumes.map((volume) => `${cell(volume.storageClass)} ${unpaint(sizeOf(volume))}`),
        turn && stepWord(turn),
        turn?.downtimeSeconds !== undefined && `down for ${downtimeOf(turn)}`,
      ];
      facts.set(`${key} ${clean(replica.name)}`, parts.filter(Boolean).join(', '));
    }
  }
  return facts;
}
