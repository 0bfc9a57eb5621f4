import type { Address } from '../../model/command-line.ts';
import type { RunResult } from '../../model/outcome.ts';
import { initialDisplayState } from '../format/display-state.ts';
import { proposalLines } from '../format/proposal.ts';
import { recapOf } from '../format/recap.ts';
import { resultDocument } from '../format/result-document.ts';
import { identityOf, withoutFindings } from '../format/run-findings.ts';
import { summaryLines } from '../format/summary.ts';
import { clean, widthOf } from '../format/text.ts';
import { printDocument } from './document.ts';
import { keepHeapSmall } from './memory.ts';
import type { Display, Follower, Format, Output } from './output.ts';
import { followPlainly } from './plain-run.ts';
import { discardTypedAhead, readAnswer } from './prompt.ts';
import { columnsOf, printLines, showsLive, textWidth, type Stream } from './terminal.ts';

class TerminalOutput implements Output {
  readonly interactive: boolean;
  readonly #format: Format;
  /** For the plan and the progress. */
  readonly #stream: Stream;
  readonly #questions: Stream;
  readonly #planFindings = new Set<string>();
  #hasShownPlan = false;
  /** A plan that went to a file or a pipe. Nobody is asked to agree to a plan that they haven't seen. */
  #unseenPlan: string[] = [];
  /** The plan that the next question is about, with the rows that it takes on the screen. */
  #unasked?: { proposal: RunResult; rows: number };
  #hasPrinted = false;
  #display?: Display;
  #lastQuestion: Promise<unknown> = Promise.resolve();

  constructor(format: Format) {
    this.#format = format;
    this.#stream = format === 'text' ? process.stdout : process.stderr;
    this.#questions = this.#stream.isTTY ? this.#stream : process.stderr;
    this.interactive = process.stdin.isTTY === true && this.#questions.isTTY === true;
    if (showsLive(this.#questions)) keepHeapSmall();
  }

  plan(proposal: RunResult, connectionFlags: Address['connectionFlags']): void {
    const linesOn = (stream: Stream): string[] =>
      proposalLines(proposal, { connectionFlags, width: textWidth(stream), now: Date.now() });
    const lines = linesOn(this.#stream);
    this.#paragraph(this.#stream, lines);
    this.#hasShownPlan = true;
    if (this.interactive && this.#questions !== this.#stream) this.#unseenPlan = linesOn(this.#questions);
    const rowsOf = (line: string): number => Math.ceil(widthOf(line) / columnsOf(this.#questions)) || 1;
    const seen = this.#unseenPlan.length > 0 ? this.#unseenPlan : lines;
    this.#unasked = { proposal, rows: seen.reduce((sum, line) => sum + rowsOf(line), 0) };
    this.#leaveOutOfSummary(proposal);
  }

  #leaveOutOfSummary(proposal: RunResult): void {
    for (const { findings } of [proposal, ...proposal.sets]) {
      for (const finding of findings) this.#planFindings.add(identityOf(finding));
    }
  }

  async confirm(question: string, signal: AbortSignal): Promise<boolean> {
    return /^y(es)?$/i.test(await this.askText(`${question.trimEnd()} [y/N]`, signal));
  }

  /** Asks one question at a time, since replicas that are worked on in parallel may each have one. */
  askText(prompt: string, signal: AbortSignal): Promise<string> {
    const read = (): Promise<string> => this.#read(prompt, signal);
    const answer = this.#lastQuestion.then(async () => {
      if (!this.interactive || signal.aborted) return '';
      return this.#display ? this.#display.aside(() => discardTypedAhead().then(read)) : read();
    });
    this.#lastQuestion = answer;
    return answer;
  }

  async #read(prompt: string, signal: AbortSignal): Promise<string> {
    const [stream, plan] = [this.#questions, this.#unasked];
    this.#unasked = undefined;
    printLines(stream, this.#unseenPlan.splice(0));
    const live = showsLive(stream) ? await import('./live/ask.tsx') : undefined;
    if (live && plan && !live.sharesWindow(stream, plan.rows)) live.printRecap(stream, recapOf(plan.proposal));
    printLines(stream, ['']);
    return (live?.askLive ?? readAnswer)(stream, prompt, signal);
  }

  say(message: string): void {
    const lines = message.trimEnd().split('\n').map(clean);
    if (this.#display) this.#display.print(lines);
    else printLines(process.stderr, lines);
  }

  async follow(proposal: RunResult, elsewhere?: { startedAt: number }): Promise<Follower> {
    const board = initialDisplayState(proposal, elsewhere?.startedAt ?? Date.now());
    this.#unasked = undefined;
    // Whoever watches a detached run has seen no plan, but it is too late for the plan's advice.
    this.#leaveOutOfSummary(proposal);
    this.#paragraph(this.#stream, []);
    const where = elsewhere ? 'elsewhere' : 'here';
    const display = showsLive(this.#stream)
      ? new (await import('./live/run.tsx')).LiveRun(this.#stream, board, where)
      : followPlainly(this.#stream, board, where);
    this.#display = display;
    return {
      emit: display.emit,
      isPaused: display.isPaused,
      stop: () => {
        this.#display = undefined;
        return display.stop();
      },
    };
  }

  finish(result: RunResult): void {
    void this.#display?.stop();
    if (result.outcome === 'planned' && !this.#hasShownPlan) {
      this.plan(result, result.context ? ['--context', result.context] : []);
    }
    const isBad = result.failure !== undefined || ['refused', 'failed', 'interrupted'].includes(result.outcome);
    const stream = isBad ? process.stderr : this.#stream;
    // Whoever reads stderr alone must still learn why it was refused.
    const repeatsFindings = result.outcome === 'refused' && stream !== this.#stream && !this.#stream.isTTY;
    const unseen = repeatsFindings ? result : withoutFindings(result, this.#planFindings);
    this.#paragraph(stream, summaryLines(unseen, textWidth(stream)));
    if (this.#format === 'json' || this.#format === 'yaml') {
      const { kind, body } = resultDocument(result);
      printDocument(this.#format, kind, body);
    }
  }

  #paragraph(stream: Stream, lines: string[]): void {
    printLines(stream, this.#hasPrinted ? ['', ...lines] : lines);
    this.#hasPrinted = true;
  }
}

export const openOutput = (format: Format): Output => new TerminalOutput(format);
