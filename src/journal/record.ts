import type * as z from 'zod/mini';
import type { journalSchema } from './schema.ts';

export const JOURNAL_VERSION = 3;

// schema.ts describes each field.
export type Journal = z.infer<typeof journalSchema>;
export type Operation = Journal['history'][number];
export type ReplicaRecord = Operation['replicas'][string];
export type SwapRecord = ReplicaRecord['swaps'][string];
export type TemplateRecord = NonNullable<Operation['template']>;
export type PinRecord = NonNullable<Operation['pin']>;
export type Batch = NonNullable<Operation['batch']>;
export type JournaledSettings = Operation['settings'];
