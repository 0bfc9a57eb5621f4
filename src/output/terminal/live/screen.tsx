import { render, type Instance, type Key } from 'ink';
import { createRef, type ReactElement, type ReactNode } from 'react';
import { Frame, type FrameHandle, type Size } from '../components/frame.tsx';
import { isInForeground } from '../foreground.ts';
import { sanitizeFor, printLines, type Stream } from '../terminal.ts';
import { inkStreamOf } from './ink-stream.ts';

const REDRAW_MS = { least: 250, most: 1000 };
/** Drawing holds up the run's own requests, so it gets about this share of the time. */
const DRAWING_SHARE = 0.05;
const LOOK_FOR_FOREGROUND_MS = 1000;
/** While keys are read, the terminal no longer turns these into signals. */
const SIGNALS: Record<string, NodeJS.Signals> = { c: 'SIGINT', '\x1c': 'SIGQUIT' };

/**
 * `inline` is below the scrollback. `window` is the terminal's other screen, for a frame so tall that narrowing the
 * window would push its top into the scrollback, where nothing can erase it.
 */
export type ScreenMode = 'inline' | 'window';

export interface ScreenContent {
  /** `held` are the lines that wait for the scrollback while the frame has the whole window. */
  draw(size: Size, held: string[]): ReactNode;
  placement(): ScreenMode;
  onKey?(input: string, key: Key): void;
  cursor?: 'own';
  /** For a scene with no clock in it: it is drawn again only when this changes. */
  subject?(): object | undefined;
  /** Ctrl-Z takes effect once this is true. */
  maySuspend?(): boolean;
}

interface Mounted {
  ink: Instance;
  placement: ScreenMode;
  scrollback: string[];
  subject?: object;
}

export const readsKeys = (): boolean => process.stdin.isTTY === true;

/** Signals the whole process group, as the terminal would. Windows has no process groups. */
function raise(signal: NodeJS.Signals): void {
  if (process.platform === 'win32') process.emit(signal, signal);
  else process.kill(0, signal);
}

/** Keeps a scene on the terminal, except while the job is suspended or in the background. */
export class Screen {
  readonly #stream: Stream;
  readonly #scene: ScreenContent;
  readonly #frame = createRef<FrameHandle>();
  #mounted?: Mounted;
  #held: string[] = [];
  #timer?: NodeJS.Timeout;
  #isOpen = true;
  #wantsToSuspend = false;

  constructor(stream: Stream, scene: ScreenContent) {
    this.#stream = stream;
    this.#scene = scene;
    if (readsKeys() && process.stdin.listenerCount('error') === 0) process.stdin.on('error', () => {});
    process.on('SIGTSTP', this.#askToSuspend);
    stream.on('resize', this.#place);
    this.#redraw();
  }

  get wantsToSuspend(): boolean {
    return this.#wantsToSuspend;
  }

  /** Into the scrollback. */
  print(lines: string[]): void {
    if (this.#mounted) this.#held.push(...lines.map((line) => sanitizeFor(this.#stream, line)));
    else printLines(this.#stream, lines);
  }

  /** To be called at once whenever `maySuspend` may have changed. */
  suspendIfAsked(): void {
    if (!this.#isOpen || !this.#wantsToSuspend || this.#scene.maySuspend?.() === false) return;
    this.#wantsToSuspend = false;
    this.#unmount();
    process.off('SIGTSTP', this.#askToSuspend);
    // It returns after `fg` or `bg`.
    if (isInForeground()) raise('SIGTSTP');
    else process.kill(process.pid, 'SIGTSTP');
    process.on('SIGTSTP', this.#askToSuspend);
    this.#redrawIn(0);
  }

  /** Leaves the scrollback, and nothing of the frame. */
  close(): void {
    this.#isOpen = false;
    clearTimeout(this.#timer);
    this.#stream.off('resize', this.#place);
    process.off('SIGTSTP', this.#askToSuspend);
    this.#unmount();
  }

  /** At once, since the window may be about to narrow further. */
  readonly #place = (): void => {
    if (this.#mounted && this.#mounted.placement !== this.#scene.placement()) this.#redraw();
  };

  readonly #askToSuspend = (): void => {
    this.#wantsToSuspend = process.platform !== 'win32';
    this.suspendIfAsked();
  };

  readonly #onKey = (input: string, key: Key): void => {
    const signal = key.ctrl || input === '\x1c' ? SIGNALS[input] : undefined;
    if (signal) raise(signal);
    // Not from within React, which can't unmount there.
    else if (key.ctrl && input === 'z') setImmediate(this.#askToSuspend);
    else this.#scene.onKey?.(input, key);
    this.#redrawIn(0);
  };

  #redrawIn(ms: number): void {
    clearTimeout(this.#timer);
    if (this.#isOpen) this.#timer = setTimeout(() => this.#redraw(), ms).unref();
  }

  #redraw(): void {
    const placement = this.#scene.placement();
    if (this.#mounted?.placement !== placement) this.#unmount();
    if (!this.#mounted && !isInForeground()) return this.#redrawIn(LOOK_FOR_FOREGROUND_MS);
    const began = performance.now();
    if (this.#mounted) this.#update(this.#mounted);
    else this.#mounted = { ink: this.#mount(placement), placement, scrollback: [] };
    const rest = (performance.now() - began) / DRAWING_SHARE;
    this.#redrawIn(Math.min(REDRAW_MS.most, Math.max(REDRAW_MS.least, rest)));
  }

  #update(mounted: Mounted): void {
    const subject = this.#scene.subject?.();
    const news = mounted.placement === 'inline' ? this.#held.splice(0) : [];
    if (subject && subject === mounted.subject && news.length === 0) return;
    Object.assign(mounted, { subject, scrollback: [...mounted.scrollback, ...news] });
    mounted.ink.rerender(this.#element(mounted.scrollback));
  }

  #element(scrollback: string[]): ReactElement {
    const { cursor = 'hidden' } = this.#scene;
    return (
      <Frame ref={this.#frame} {...{ scrollback, cursor }} onKey={readsKeys() ? this.#onKey : undefined}>
        {(size) => this.#scene.draw(size, this.#held)}
      </Frame>
    );
  }

  #mount(placement: ScreenMode): Instance {
    // What the rest of the program logs joins the scrollback.
    const log = { write: (text: string) => this.print(text.trimEnd().split('\n')) } as unknown as NodeJS.WriteStream;
    const ink = render(this.#element([]), {
      stdout: inkStreamOf(this.#stream, this.#scene.cursor ?? 'hidden'),
      stderr: process.stderr.isTTY ? log : process.stderr,
      alternateScreen: placement === 'window',
      interactive: true,
      incrementalRendering: true,
      isScreenReaderEnabled: false,
      exitOnCtrlC: false,
    });
    // Ink has shown the error. A fault in a component must not end a run, which goes on with its lines alone.
    ink.waitUntilExit().catch(() => this.close());
    return ink;
  }

  #unmount(): void {
    if (!this.#mounted) return;
    // It erases the frame and gives the terminal back, so that unmounting draws nothing.
    void this.#frame.current?.suspendTerminal();
    this.#mounted.ink.unmount();
    this.#mounted = undefined;
    printLines(this.#stream, this.#held.splice(0));
    // Node would go on reading, and take what is typed for the shell.
    if (readsKeys()) process.nextTick(() => this.#stopReading());
  }

  #stopReading(): void {
    if (process.stdin.listenerCount('readable') === 0) process.stdin.pause();
  }
}
