import type { Backlog } from '../../spec/report.ts';
import type { Pass } from './pass.ts';

/** The copy of one filesystem or block volume. */
export interface VolumeCopy {
  /** Returns what a final pass would have to do now. */
  warmPass(pass: Pass): Promise<Backlog>;
  /** Leaves the new volume equal to the old one, and flushed. With `full`, it relies on nothing from earlier passes. */
  finalPass(pass: Pass, verify: 'changed' | 'full'): Promise<{ verifiedBytes: number; writtenBytes: number }>;
}
