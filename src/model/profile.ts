import * as z from 'zod/mini';
import type { PodSpec } from './objects.ts';

// How to ask a database about itself. docs/profiles.md describes each field.

export const ANSWER_KEYS = [
  'role',
  'leader',
  'healthy',
  'position',
  'target',
  'members',
  'cluster',
  'shard',
  'id',
  'note',
  'stoppable',
  'emptiable',
  'switchover',
  'elects',
  'unit',
  'data',
] as const;

export const UNITS = ['bytes', 'entries', 'seconds'] as const;

function isPattern(source: string): boolean {
  try {
    return Boolean(new RegExp(source));
  } catch {
    return false;
  }
}

const { strictObject, optional, array, string } = z;
const script = string().check(z.minLength(1, 'it is empty'));
const pattern = string().check(z.refine(isPattern, 'it is not a regular expression'));
const words = array(string()).check(z.minLength(1, 'it is empty'));

export const profileSchema = strictObject({
  name: string().check(z.regex(/^[a-z][-a-z0-9]{0,30}$/, 'expected a short name in lower case')),
  images: optional(array(pattern)),
  containers: optional(array(string())),
  hasLeader: z.boolean(),
  refills: optional(z.boolean()),
  unit: optional(z.enum(UNITS)),
  setup: optional(script),
  detect: optional(script),
  state: script,
  switchover: optional(script),
  flush: optional(script),
  vouch: optional(script),
  forget: optional(script),
  rejoin: optional(script),
  withoutShell: optional(
    strictObject({ state: words, read: z.partialRecord(z.enum(ANSWER_KEYS), pattern), switchover: optional(words) }),
  ),
});

export type Profile = z.infer<typeof profileSchema>;
export type Hook = 'detect' | 'state' | 'switchover' | 'flush' | 'vouch' | 'forget' | 'rejoin';

type Container = PodSpec['containers'][number];

const knowsImage = ({ images = [] }: Profile, { image = '' }: Container): boolean =>
  images.some((each) => new RegExp(each).test(image));

/** An image's name without its registry and tag, which differ during an upgrade or a move to a mirror. */
export const programOf = (image = ''): string => image.replace(/^.*\//, '').replace(/[:@].*/, '');

/**
 * The containers that write to a PVC or, if none does, all. This leaves out sidecars such as a cache, which don't show
 * which application the pod runs.
 */
export function dataContainersOf(spec: PodSpec | undefined): Container[] {
  const { containers = [], volumes = [] } = spec ?? {};
  // A pod template doesn't list the volumes that come from volumeClaimTemplates.
  const isClaim = (name: string): boolean => volumes.every((each) => each.name !== name || each.persistentVolumeClaim);
  const writers = containers.filter(({ volumeMounts = [], volumeDevices = [] }) =>
    [...volumeMounts.filter(({ readOnly }) => !readOnly), ...volumeDevices].some(({ name }) => isClaim(name)),
  );
  return writers.length > 0 ? writers : containers;
}

export const recognises = (profile: Profile, spec: PodSpec | undefined): boolean =>
  dataContainersOf(spec).some((container) => knowsImage(profile, container));

/**
 * Picks the database's container by image and by name: a sidecar often has the same image, and a custom image often
 * keeps the usual container name.
 */
export function containerFor(profile: Profile, { containers }: PodSpec): string {
  const score = (each: Container): number =>
    2 * Number(knowsImage(profile, each)) + Number(profile.containers?.includes(each.name) ?? 0);
  return containers.toSorted((a, b) => score(b) - score(a))[0]?.name ?? '';
}
