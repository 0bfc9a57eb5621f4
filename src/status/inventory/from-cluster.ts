import { tookBackups } from '../../journal/progress.ts';
import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { STORAGE_CLASSES, CSI_NODES, EVENTS, PODS } from '../../kube/kinds.ts';
import { objectKindOf, readSnapshots } from '../../kube/read.ts';
import type { UsageSource } from '../../kube/usage.ts';
import { isReady } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { capacityOf, requestOf } from '../../model/replicas.ts';
import { nounOf } from '../../model/workload.ts';
import { readCrashLogs } from './gather/crash-logs.ts';
import { readFailedDeploys } from './gather/failed-deploys.ts';
import { gatherMany } from './gather/many.ts';
import { gatherOne } from './gather/one.ts';
import { readMoverLogs, readRuns, readWatchdogs } from './gather/operations.ts';
import { merged, readerFor, type Reader } from './gather/reader.ts';
import { readReleases } from './gather/releases.ts';
import { groupBySet, podsIn, type SetObjects } from './grouping.ts';
import { emptySurvey, isUnscheduled, type Scope, type Survey } from './survey.ts';

/** Read only if a pod or a PVC has a problem: its Events, and the objects that the scheduler would look at. */
async function readCauses(read: Reader, survey: Survey, groups: SetObjects[]): Promise<void> {
  const replicas = groups.flatMap((group) => group.replicas);
  const pods = groups.flatMap(podsIn);
  const claims = replicas.flatMap(({ volumes }) => volumes.flatMap(({ claim }) => claim ?? []));
  const { namespace } = survey.scope;
  const unscheduled = pods.some(isUnscheduled);
  const unsettled = claims.some((claim) => capacityOf(claim) < requestOf(claim));
  const unready = pods.some((pod) => pod.spec.nodeName && !isReady(pod));
  const [claimEvents, podEvents, csiNodes, neighbours] = await Promise.all([
    unsettled ? read.list(EVENTS, { namespace, fieldSelector: 'involvedObject.kind=PersistentVolumeClaim' }) : [],
    unready ? read.list(EVENTS, { namespace, fieldSelector: 'involvedObject.kind=Pod,type=Warning' }) : [],
    unscheduled ? read.list(CSI_NODES) : [],
    unscheduled && namespace ? read.list(PODS, { namespace }) : [],
  ]);
  survey.events = [...claimEvents, ...podEvents];
  survey.csiNodes = csiNodes;
  survey.pods = merged(neighbours, survey.pods);
}

async function gather(cluster: Cluster, scope: Scope, usageOf: UsageSource): Promise<Survey> {
  const survey = emptySurvey({ context: cluster.context }, scope, Date.now());
  survey.connectionFlags = cluster.connectionFlags;
  const read = readerFor(cluster, survey.unread);
  const [classes, snapshots, runs] = await Promise.all([
    read.list(STORAGE_CLASSES),
    readSnapshots(cluster, scope.namespace),
    readRuns(read, scope),
    scope.name === undefined
      ? gatherMany(cluster, read, survey, usageOf)
      : gatherOne(cluster, read, survey, scope.name, usageOf),
  ]);
  Object.assign(survey, { classes, runs, snapshots: snapshots ?? [] });
  if (!snapshots && survey.journals.some(({ journal }) => tookBackups(journal)))
    survey.unread.set('volumesnapshots', 'forbidden');
  const groups = groupBySet(survey);
  await Promise.all([
    readCauses(read, survey, groups),
    readMoverLogs(cluster, survey, groups),
    readCrashLogs(cluster, survey, groups),
    readWatchdogs(cluster, survey),
    readReleases(cluster, survey, groups),
    readFailedDeploys(cluster, survey, groups),
  ]);
  return survey;
}

/** Only the StatefulSets themselves must be readable. If listing all namespaces is forbidden, it reads the current one. */
export async function surveyCluster(cluster: Cluster, scope: Scope, usageOf: UsageSource): Promise<Survey> {
  try {
    return await gather(cluster, scope, usageOf);
  } catch (error) {
    if (!isApiError(error, 403)) throw error;
    if (scope.namespace !== undefined) {
      throw new Problem('refused', `You may not read ${nounOf(scope.name ?? '')}s in namespace ${scope.namespace}.`, {
        id: 'permission',
        clusterSaid: error.message,
        fix: `Name another namespace with -n, or ask for get and list on ${objectKindOf(scope.name ?? '').plural}, pods and persistentvolumeclaims.`,
      });
    }
    const survey = await surveyCluster(cluster, { ...scope, namespace: cluster.namespace }, usageOf);
    survey.unread.set('statefulsets', 'forbidden');
    return survey;
  }
}
