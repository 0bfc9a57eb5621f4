// A detached runner's progress report for one StatefulSet. It is only for display: no decision depends on it.

import { gunzipSync } from 'node:zlib';
import * as z from 'zod/mini';
import type { RunEvent } from '../model/events.ts';
import type { ConfigMap } from '../model/objects.ts';
import type { RunResult, SetResult } from '../model/outcome.ts';
import { planSchema, windowSchema } from './schema.ts';

export const PROGRESS_KEY = 'progress.json.gz';
export const ENDING_KEY = 'ending.json';
const LARGEST_UNPACKED = 32 * 1024 * 1024;

export interface RunnerProgress extends Pick<RunResult, 'command' | 'context' | 'scope'> {
  version: 1;
  id: string;
  startedAt: number;
  /** When it was written. */
  at: number;
  /** Its place among the run's StatefulSets. */
  index: number;
  /** How many of those there are. */
  sets: number;
  phase: 'queued' | 'running' | 'over';
  /**
   * How many runner pods have been the leader. Each numbers its events from 1, and `before` is the state that it found.
   */
  attempt: number;
  before: SetResult;
  events: (RunEvent & { number: number })[];
  after?: SetResult;
}

/** How the whole run ended. */
export interface RunEnding extends Pick<RunResult, 'outcome' | 'seconds' | 'failure'> {
  code: number;
  at: number;
  /** The run failed at another StatefulSet, and only that one's report has the details. */
  isElsewhere?: boolean;
}

export type RunnerReport = RunnerProgress & { ending?: RunEnding };

const { array, number, object, optional, string } = z;
const setResult = object({
  namespace: string(),
  name: string(),
  findings: array(object({})),
  replicas: array(object({})),
  plan: optional(planSchema),
  terms: optional(object({ window: optional(windowSchema) })),
});
const reportSchema = object({
  version: z.literal(1),
  id: string().check(z.regex(/^[a-z0-9]{1,16}$/)),
  command: string(),
  at: number(),
  before: setResult,
  after: optional(setResult),
  events: array(object({ type: string(), number: number() })),
  ending: optional(object({ code: z.int().check(z.gte(0), z.lte(255)), at: number() })),
});

/** Undefined if the report is corrupt, or was written by a newer release. */
export function reportIn({ data, binaryData }: ConfigMap): RunnerReport | undefined {
  try {
    const packed = Buffer.from(binaryData?.[PROGRESS_KEY] ?? '', 'base64');
    const progress = JSON.parse(gunzipSync(packed, { maxOutputLength: LARGEST_UNPACKED }).toString()) as RunnerProgress;
    const report = { ...progress, ending: JSON.parse(data?.[ENDING_KEY] ?? 'null') ?? undefined };
    reportSchema.parse(report);
    return report;
  } catch {
    return undefined;
  }
}
