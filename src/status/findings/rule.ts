import type { Finding } from '../../model/finding.ts';
import type { Claim, KubeObject, Pod } from '../../model/objects.ts';
import type { Replica, ReplicaVolume } from '../../model/replicas.ts';
import { isStatefulSet } from '../../model/workload.ts';
import type { SetObjects } from '../inventory/grouping.ts';
import type { Survey } from '../inventory/survey.ts';
import type { Lookup } from '../lookup.ts';
import { isMidTurn, type SetStatus } from '../report.ts';

/** One StatefulSet, as each rule sees it. */
export interface RuleContext extends SetObjects {
  status: Omit<SetStatus, 'findings'>;
  survey: Survey;
  lookup: Lookup;
  /** `kubectl sts-storage COMMAND NAME ...`, ready to paste. */
  plugin(command: string, ...flags: string[]): string;
  kubectl(...words: string[]): string;
}

export type FindingRule = (subject: RuleContext) => Finding[];

/** Only a StatefulSet leaves PVCs behind when it is scaled down. */
export const replicasInScale = ({ replicas, name }: RuleContext): Replica[] =>
  replicas.filter(({ leftover }) => !leftover || !isStatefulSet(name));

/** The replica with each of its pods, under that pod's name. */
export const eachPodOf = ({ pods }: RuleContext, replica: Replica): (Replica & { pod: Pod })[] =>
  pods?.map((pod) => ({ ...replica, pod, name: pod.metadata.name })) ??
  (replica.pod ? [{ ...replica, pod: replica.pod }] : []);

/** The PVCs that exist. One that replicas share is listed once. */
export const existingClaimsOf = (replicas: Replica[]): (ReplicaVolume & { claim: Claim })[] =>
  [...new Set(replicas.flatMap(({ volumes }) => volumes))].flatMap(({ claim, ...rest }) =>
    claim ? { ...rest, claim } : [],
  );

export function volumeFlag({ status: { templates, namedClaims = [] } }: RuleContext, template: string): string[] {
  const usual = templates.length > 0 ? templates : namedClaims;
  return usual.length === 1 && usual[0]?.name === template ? [] : ['--volume', template];
}

/** Whether a running operation has this replica down, so that a missing pod or PVC is expected. */
export const isInTurn = ({ status }: RuleContext, replica: string): boolean =>
  status.operation?.state === 'running' &&
  status.operation.replicas.some((turn) => turn.name === replica && isMidTurn(turn));

export const lastWarning = ({ lookup }: RuleContext, object: KubeObject): string | undefined =>
  lookup.eventsOf(object).findLast(({ type }) => type === 'Warning')?.message;

/** A headline, and a line for each detail that there is. */
export const lines = (...parts: (string | false | undefined)[]): string =>
  parts.flatMap((part) => (part ? part.replaceAll('\n', ' ') : [])).join('\n');

export const verb = (subjects: unknown[], one: string, many: string): string => (subjects.length === 1 ? one : many);

const MOST_DETAILS = 8;

export const firstFew = (details: string[]): string[] =>
  details.length <= MOST_DETAILS + 1
    ? details
    : [...details.slice(0, MOST_DETAILS), `and ${details.length - MOST_DETAILS} more`];
