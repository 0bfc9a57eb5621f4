import type { Key } from 'ink';
import type { ReactElement } from 'react';
import type { Report } from '../../../status/report.ts';
import type { RunBoard } from '../../format/board.ts';
import { findingLines } from '../../format/findings.ts';
import { FOLLOWING, type Selection } from '../../format/selection.ts';
import { boardOfReport } from '../../format/status/board.ts';
import type { Layout } from '../../format/status/cells.ts';
import type { Size } from '../components/frame.tsx';
import { RunView } from '../components/run-view.tsx';
import { StatusView } from '../components/status-view.tsx';
import { printReport } from '../status/print.ts';
import { afterKey, browsingKeys } from './browsing.ts';
import { readsKeys, Screen, type Placement, type Scene } from './screen.tsx';

const MOST_FINDINGS = 4;

/** `status --watch`. An operation that runs on the StatefulSet looks as it does to whoever runs it. */
export class LiveStatus implements Scene {
  readonly #detail: Layout['detail'];
  readonly #screen: Screen;
  #report: Report;
  #board?: RunBoard;
  #selection: Selection | undefined = readsKeys() ? FOLLOWING : undefined;

  constructor(first: Report, detail: Layout['detail']) {
    this.#detail = detail;
    this.#report = first;
    void this.show(first);
    this.#screen = new Screen(process.stdout, this);
  }

  async show(report: Report): Promise<void> {
    const set = report.name !== undefined && this.#detail === 'normal' ? report.statefulSets[0] : undefined;
    const running = set?.operation?.state === 'running' ? set.operation : undefined;
    this.#report = report;
    this.#board = set && running && boardOfReport(report, set, running, this.#board, Date.now());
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

  subject(): Report | undefined {
    return this.#board ? undefined : this.#report;
  }

  placement(): Placement {
    return 'window';
  }

  onKey(input: string, key: Key): void {
    if (this.#board && this.#selection) this.#selection = afterKey(this.#board, this.#selection, input, key);
  }
}
