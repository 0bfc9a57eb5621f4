import { NO_PERMISSION, UNREACHABLE } from '../../kube/usage.ts';
import { shellWord } from '../../model/command-line.ts';
import type { Finding } from '../../model/finding.ts';
import { cordonHolders, EVACUATE_HOLDER } from '../../model/marks.ts';
import { count, listOf } from '../../model/wording.ts';
import { finding } from '../catalog.ts';
import type { Survey, SurveyedKind } from '../inventory/survey.ts';
import type { SetStatus } from '../report.ts';
import { uncordon } from './left-behind.ts';
import { firstFew, lines } from './rule.ts';

/** What the report lacks without each kind. */
const LOSSES: Record<SurveyedKind, string> = {
  statefulsets: 'other namespaces',
  deployments: 'Deployments, and which PVCs have no owner',
  cronjobs: 'the PVCs of CronJobs',
  pods: 'readiness and nodes',
  persistentvolumeclaims: 'sizes and StorageClasses',
  persistentvolumes: 'kept PVs and where each PV can attach',
  nodes: 'zones and cordons',
  storageclasses: 'which StorageClasses allow expansion',
  csinodes: 'attach limits',
  events: 'warning Events',
  configmaps: 'unfinished operations',
  leases: 'who is running an operation',
  volumesnapshots: 'kept snapshots',
  'pods/log': 'the progress of copies',
};

function unread({ source, unread: kinds }: Survey): Finding[] {
  // Few people attach ConfigMaps, and only our journal would matter.
  const subjects = (Object.keys(LOSSES) as SurveyedKind[]).filter(
    (subject) => kinds.has(subject) && !('file' in source && subject === 'configmaps'),
  );
  if (subjects.length === 0) return [];
  const losses = `Not shown: ${subjects.map((subject) => LOSSES[subject]).join('; ')}.`;
  if ('file' in source) {
    const message = lines(`There are no ${subjects.join(', ')} in ${source.file}.`, losses);
    return [
      finding('missing-kinds', 'warning', message, 'Save them all:', 'kubectl get sts,pods,pvc,pv,nodes,sc -o yaml'),
    ];
  }
  const names = subjects.map((subject) => (subject === 'statefulsets' ? 'statefulsets cluster-wide' : subject));
  const message = lines(`You may not read ${names.join(', ')}.`, losses);
  return [finding('not-readable', 'warning', message, 'For a full report, ask for permission to get and list them.')];
}

function filesSkipped({ skippedFiles }: Survey): Finding[] {
  if (skippedFiles.length === 0) return [];
  const message = lines(
    `Skipped ${count(skippedFiles.length, 'file')}, so the report may be partial.`,
    ...firstFew(skippedFiles),
  );
  return [finding('files-skipped', 'warning', message)];
}

const usageUnknown = ({ usageGaps }: Survey): Finding[] =>
  [...Map.groupBy(usageGaps, ([, why]) => why)].map(([why, gaps]) => {
    const message = `No disk usage from ${listOf(gaps.map(([node]) => node))}: ${why}.`;
    const isHopeless = why === NO_PERMISSION || why === UNREACHABLE;
    const fix = isHopeless ? [] : ['To ask every kubelet and wait longer, give --usage-timeout, such as 1m.'];
    return finding('usage-unknown', 'info', message, ...fix);
  });

/** A cordon by `evacuate` belongs to no one StatefulSet. It is a warning only in a report on all of them. */
function evacuationCordons(survey: Survey, sets: SetStatus[]): Finding[] {
  if (sets.some(({ operation }) => operation?.state === 'running')) return [];
  const { namespace, name, selector } = survey.scope;
  const used = new Set(sets.flatMap(({ replicas }) => replicas.map(({ node }) => node)));
  const kubectl = (...words: string[]): string =>
    ['kubectl', ...words, ...survey.connectionFlags].map(shellWord).join(' ');
  return survey.nodes
    .filter((node) => node.spec?.unschedulable && cordonHolders(node).includes(EVACUATE_HOLDER))
    .filter(({ metadata }) => name === undefined || used.has(metadata.name))
    .map(({ metadata }) =>
      finding(
        'cordon-left',
        namespace === undefined && !selector ? 'warning' : 'info',
        `Node ${metadata.name} was cordoned by evacuate, and still is.`,
        'If no evacuation is under way and the node is to be used again:',
        uncordon(kubectl, metadata.name),
      ),
    );
}

export const surveyFindings = (survey: Survey, sets: SetStatus[]): Finding[] => [
  ...filesSkipped(survey),
  ...unread(survey),
  ...evacuationCordons(survey, sets),
  ...usageUnknown(survey),
];
