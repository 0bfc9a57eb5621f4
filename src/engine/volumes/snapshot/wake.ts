import { isApiError } from '../../../kube/cluster.ts';
import { SNAPSHOT_CONTENTS } from '../../../kube/kinds.ts';
import { NUDGE } from '../../../model/marks.ts';
import type { VolumeSnapshot } from '../../../model/objects.ts';
import type { Run } from '../../context/run.ts';

/** Each wake costs a call to the provider, so the pause is a tenth of the time waited so far, within these limits. */
const PAUSE_MS = { least: 2000, most: 30_000 };
const PAUSE_PER_WAIT = 0.1;

/**
 * The CSI snapshotter asks the provider whether a snapshot is ready at intervals that double, up to 5 or 30 minutes, so
 * it can take twice as long as the snapshot. Any change to the VolumeSnapshotContent's annotations makes it ask now.
 */
export class SnapshotterWaker {
  readonly #run: Run;
  readonly #began = performance.now();
  #dueAt = this.#began + PAUSE_MS.least;
  /** The VolumeSnapshotContent that has our annotation. */
  #annotated?: string;

  constructor(run: Run) {
    this.#run = run;
  }

  async wakeIfDue({ status }: VolumeSnapshot): Promise<void> {
    const name = status?.boundVolumeSnapshotContentName;
    const now = performance.now();
    if (!name || now < this.#dueAt) return;
    this.#dueAt = now + Math.min(PAUSE_MS.most, Math.max(PAUSE_MS.least, PAUSE_PER_WAIT * (now - this.#began)));
    if (await this.#annotate(name, String(Date.now()))) this.#annotated = name;
  }

  async removeAnnotation(): Promise<void> {
    if (this.#annotated) await this.#annotate(this.#annotated, null);
  }

  /** This only saves time, so a refusal is not an error. */
  async #annotate(name: string, value: string | null): Promise<boolean> {
    try {
      await this.#run.cluster.patch(SNAPSHOT_CONTENTS, { name }, { metadata: { annotations: { [NUDGE]: value } } });
      return true;
    } catch (error) {
      if (!isApiError(error)) throw error;
      if (error.code !== 403) return false;
      this.#dueAt = Infinity;
      const message = `the snapshot may be reported as ready late, because we can't annotate its VolumeSnapshotContent: ${error.message}`;
      this.#run.emit({ type: 'note', message });
      return false;
    }
  }
}
