import type { Key } from 'ink';
import type { ReactElement } from 'react';
import type { StatusReport } from '../../../status/report.ts';
import type { RunDisplayState } from '../../format/display-state.ts';
import { findingLines } from '../../format/findings.ts';
import { FOLLOWING, type Selection } from '../../format/selection.ts';
import type { Layout } from '../../format/status/cells.ts';
import { displayStateOfReport } from '../../format/status/display-state.ts';
import type { Size } from '../components/frame.tsx';
import { RunView } from '../components/run-view.tsx';
import { StatusView } from '../components/status-view.tsx';
import { printReport } from '../status/print.ts';
import { afterKey, browsingKeys } from './browsing.ts';
import { readsKeys, Screen, type ScreenMode, type ScreenContent } from './screen.tsx';

const MOST_FINDINGS = 4;

/** `status --watch`. An operation that runs on the StatefulSet looks as it does to whoever runs it. */
export class LiveStatus implements ScreenContent {
  readonly #detail: Layout['detail'];
  readonly #screen: Screen;
  #report: StatusReport;
  #board?: RunDisplayState;
  #selection: Selection | undefined = readsKeys() ? FOLLOWING : undefined;

  constructor(first: StatusReport, detail: Layout['detail']) {
    this.#detail = detail;
    this.#report = first;
    void this.show(first);
    this.#screen = new Screen(process.stdout, this);
  }

  async show(report: StatusReport): Promise<void> {
    const set = report.name !== undefined && this.#detail === 'normal' ? report.statefulSets[0] : undefined;
    const running = set?.operation?.state === 'running' ? set.operation : undefined;
    this.#report = report;
    this.#board = set && running && displayStateOfReport(report, set, running, this.#board, Date.now());
  }

  async close(): Promise<void> {
    this.#screen.close();
    await printReport(this.#report, this.#detail);
  }

  draw(size: Size): ReactElement {
    const board = this.#board;
    if (!board) return <StatusView report={this.#report} detail={this.#detail} size={size} />;
    const troubles = this.#report.statefulSets[0]?.findings.filter(({ severity }) => severity !== 'info') ?? [];
    return (
      <RunView
        {...{ board, size }}
        moment={{ now: Date.now(), phase: 'running' }}
        selection={this.#selection}
        keys={[...browsingKeys(board, this.#selection), ['Ctrl-C', 'leaves it running']]}
        remarks={troubles.slice(0, MOST_FINDINGS).flatMap((finding) => findingLines([finding], Infinity)[0] ?? [])}
      />
    );
  }

  subject(): StatusReport | undefined {
    return this.#board ? undefined : this.#report;
  }

  placement(): ScreenMode {
    return 'window';
  }

  onKey(input: string, key: Key): void {
    if (this.#board && this.#selection) this.#selection = afterKey(this.#board, this.#selection, input, key);
  }
}
