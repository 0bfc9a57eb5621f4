import { awaitingTurn, midTurn } from '../../journal/progress.ts';
import type { Operation } from '../../journal/record.ts';
import { settingsFrom } from '../../journal/settings.ts';
import { readJournal } from '../../journal/store.ts';
import { readPods, requireSet } from '../../kube/read.ts';
import { named } from '../../model/cluster-state.ts';
import { inParallel, REQUESTS_AT_ONCE } from '../../model/concurrency.ts';
import { turnRankOf } from '../../model/group.ts';
import { isReady } from '../../model/pods.ts';
import type { Session } from '../../planning/session.ts';
import type { WorkOrder } from '../../planning/submission.ts';
import { readMemberPods } from '../context/group.ts';
import { askLeaders } from '../context/members.ts';

async function operationOf({ cluster }: Session, order: WorkOrder): Promise<Operation | undefined> {
  if (order.to !== 'begin' && order.to !== 'resume') return undefined;
  return order.to === 'begin' ? order.operation : (await readJournal(cluster, order.basis)).journal.operation;
}

async function choose(session: Session, orders: WorkOrder[]): Promise<number> {
  const { cluster, given, signal } = session;
  const [first] = orders;
  const operation = first && orders.length > 1 && !given.prepare ? await operationOf(session, first) : undefined;
  if (!operation) return 0;
  const { namespace, name, group = [] } = operation.plan;
  const rivals = orders.filter(({ basis }) => basis.namespace === namespace && [name, ...group].includes(basis.name));
  if (rivals.length < 2) return 0;

  const context = { cluster, namespace, name, operation, settings: settingsFrom(given, operation.settings), signal };
  const set = await requireSet(context);
  const own = await readPods(context, set);
  const [pods, leaders = []] = await Promise.all([readMemberPods(context, set, own), askLeaders(context, set, own)]);
  const ranks = await inParallel(rivals, REQUESTS_AT_ONCE, async (order) => {
    const theirs = await operationOf(session, order);
    const waiting = theirs ? awaitingTurn(theirs).map((replica) => replica.name) : [];
    return turnRankOf({
      hasOpenTurn: theirs !== undefined && midTurn(theirs).length > 0,
      hasDown: waiting.some((each) => named(pods, each) && !isReady(named(pods, each))),
      hasLeader: waiting.some((each) => leaders.includes(each)),
    });
  });
  return orders.indexOf(rivals[ranks.indexOf(Math.min(...ranks))] as WorkOrder);
}

/**
 * Moves the order to carry out next to the front. That is the first one, unless another StatefulSet of its database
 * should go before it: the leader may have changed, or a pod gone down, since the plan was made. Any order is safe, so
 * an error keeps the planned one.
 */
export async function withNextFirst<T>(session: Session, left: T[], orderOf: (item: T) => WorkOrder): Promise<T[]> {
  const index = await choose(session, left.map(orderOf)).catch(() => 0);
  return [...left.slice(index, index + 1), ...left.toSpliced(index, 1)];
}
