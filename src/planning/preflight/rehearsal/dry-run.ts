import { isApiError, type Cluster } from '../../../kube/cluster.ts';
import type { Kind } from '../../../kube/kinds.ts';
import type { Finding } from '../../../model/finding.ts';
import type { KubeObject } from '../../../model/objects.ts';
import { temporaryName } from '../../../mover/spec/names.ts';

export const DRY_RUN = { dryRun: true };

/** What the API server says to a dry run. `stored` is absent when an object of that name exists already. */
export type DryRunAnswer<T> =
  | { is: 'allowed'; stored?: T }
  /** A quota is the last check of admission, and counts a dry run on top of the object that it would replace. */
  | { is: 'over-quota'; said: string }
  | { is: 'refused'; said: string }
  /** We lack the permission, or a webhook doesn't support dry runs. */
  | { is: 'unknown'; said: string };

const CANNOT_ASK = /cannot \w+ resource|does not support dry run/;

export async function answerTo<T>(request: Promise<T>): Promise<DryRunAnswer<T>> {
  try {
    return { is: 'allowed', stored: await request };
  } catch (error) {
    if (!isApiError(error)) throw error;
    const said = error.message;
    // Admission comes before a conflict is noticed. An object that has just gone is left to the other checks.
    if (['AlreadyExists', 'Conflict', 'NotFound'].includes(error.reason) && !/denied/.test(said))
      return { is: 'allowed' };
    if (/exceeded quota/.test(said)) return { is: 'over-quota', said };
    return { is: CANNOT_ASK.test(said) ? 'unknown' : 'refused', said };
  }
}

/** The object as admission would change it. The API server shows that only under a name that is free. */
export async function admittedForm<T extends KubeObject>(
  cluster: Cluster,
  kind: Kind<T>,
  object: T,
): Promise<T | undefined> {
  const { name } = object.metadata;
  const alias = temporaryName('', name, 'try');
  const answer = await answerTo(
    cluster.create(kind, { ...object, metadata: { ...object.metadata, name: alias } }, DRY_RUN),
  );
  if (answer.is !== 'allowed' || !answer.stored) return undefined;
  return JSON.parse(JSON.stringify(answer.stored).replaceAll(alias, name)) as T;
}

/** `what` completes "The cluster would refuse to". */
export function findingsFor(
  answer: DryRunAnswer<unknown>,
  what: string,
  { id = 'admission', fix = 'Change the quota, limit or policy that it names.' }: Partial<Finding> = {},
): Finding[] {
  if (answer.is === 'allowed') return [];
  if (answer.is === 'unknown') return [notVerified(`the cluster would ${what}`, answer.said)];
  return [{ id, severity: 'error', message: `The cluster would refuse to ${what}: ${answer.said}`, fix }];
}

export const notVerified = (whether: string, why: string): Finding => ({
  id: 'not-verified',
  severity: 'info',
  message: `Not verified: whether ${whether}. ${why}`,
  fix: '',
});
