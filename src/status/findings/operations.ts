import { originalsAdvice } from '../../journal/original-volumes.ts';
import { recoveryCommands, recoveryCommandsText } from '../../journal/recovery-commands.ts';
import { unrevertedChanges } from '../../journal/unreverted.ts';
import { objectKindOf } from '../../kube/read.ts';
import { opensLater, windowText } from '../../model/change-window.ts';
import { formatDuration } from '../../model/duration.ts';
import type { Finding } from '../../model/finding.ts';
import { listOf } from '../../model/wording.ts';
import { describeWorkload, isStatefulSet, nounOf } from '../../model/workload.ts';
import { finding } from '../catalog.ts';
import type { SurveyedKind } from '../inventory/survey.ts';
import { isMidTurn, type OperationStatus } from '../report.ts';
import { lines, verb, type RuleContext, type FindingRule } from './rule.ts';

export function origin({ survey }: RuleContext, { command, undoing, startedAt, startedBy }: OperationStatus): string {
  const seconds = (survey.now - Date.parse(startedAt)) / 1000;
  const when = 'file' in survey.source || Number.isNaN(seconds) ? `at ${startedAt}` : `${formatDuration(seconds)} ago`;
  return `The ${undoing ? 'rollback of the ' : ''}${command} that ${startedBy} began ${when}`;
}

export function waysOutOf(subject: RuleContext, sentence: string): string[] {
  const { namespace, survey, entry } = subject;
  const operation = entry?.journal?.operation;
  if (!operation) return [];
  return recoveryCommandsText(
    sentence,
    recoveryCommands({ namespace, connectionFlags: survey.connectionFlags }, operation),
  ).split('\n');
}

const changesLeftIn = ({ entry }: RuleContext): string[] =>
  entry?.journal?.operation ? unrevertedChanges(entry.journal.operation) : [];

function scheduled({ status: { detachedRun, operation }, name, plugin }: RuleContext): Finding[] {
  if (!detachedRun) return [];
  const { command, id, window } = detachedRun;
  const when = window ? `for the change window ${windowText(window)}` : 'behind other StatefulSets';
  return [
    finding(
      'operation-scheduled',
      'info',
      lines(
        `A detached ${command} (run ${id}) has this ${nounOf(name)} queued, ${when}.`,
        operation && 'Its data is copied ahead.',
        'It continues automatically.',
      ),
      'To follow it:',
      plugin('status', '--watch'),
      'To cancel it, for all of its StatefulSets:',
      plugin('stop'),
    ),
  ];
}

function prepared(subject: RuleContext, operation: OperationStatus): Finding[] {
  const waiting = operation.replicas.filter(({ stage }) => stage === 'pending');
  const lost = waiting.filter(({ copies }) => copies.some(({ state }) => state === 'lost')).map(({ name }) => name);
  const expected = waiting.flatMap(({ addedDowntimeSeconds }) => addedDowntimeSeconds ?? []);
  const downtime =
    expected.length > 0 && expected.length === waiting.length
      ? ` Expect each replica to be down for a restart plus about ${formatDuration(Math.max(...expected))} at most.`
      : '';
  const isEarly = opensLater(operation.window, subject.survey.now);
  const ready = finding(
    'operation-prepared',
    isEarly ? 'warning' : 'info',
    lines(
      `${origin(subject, operation)} is prepared.${downtime}`,
      isEarly && 'Its change window has not opened, and no runner is waiting for it.',
      ...changesLeftIn(subject),
    ),
    ...waysOutOf(subject, isEarly ? 'To schedule it again:' : 'To cut over:'),
  );
  if (lost.length === 0) return [ready];
  const stale = `The ${verb(lost, 'copy', 'copies')} of ${listOf(lost)} ${verb(lost, 'is', 'are')} no longer kept up to date.`;
  const again = ['Prepare again, so that the cutover needs no long copy:', subject.plugin('resume', '--prepare')];
  return [finding('preparation-lost', 'warning', lines(stale), ...again), ready];
}

function unfinished(subject: RuleContext, operation: OperationStatus): Finding {
  const { namespace, survey, entry, status } = subject;
  const record = entry?.journal?.operation;
  const unready = status.replicas.filter(({ state }) => state === 'unready').map(({ name }) => name);
  const down = operation.replicas.filter(isMidTurn);
  const done = operation.replicas.filter(({ stage }) => stage === 'done');
  return finding(
    'operation-unfinished',
    down.length > 0 ? 'error' : 'warning',
    lines(
      `${origin(subject, operation)} is unfinished, with ${done.length} of ${operation.replicas.length} replicas done.`,
      ...down.map(({ name, stage }) => `${name} was left at the step "${stage}".`),
      ...changesLeftIn(subject),
    ),
    ...(record ? originalsAdvice({ namespace, connectionFlags: survey.connectionFlags }, record, unready) : []),
    ...waysOutOf(subject, 'To finish it:'),
  );
}

export const operations: FindingRule = (subject) => {
  const { operation, parked } = subject.status;
  const setAside = parked ? `${origin(subject, parked)} is ${parked.state}, and waits for the resize to finish.` : '';
  const also = parked ? [finding('operation-prepared', 'info', lines(setAside))] : [];
  switch (operation?.state) {
    case undefined:
      return [...scheduled(subject), ...also];
    case 'running': {
      const holder = operation.holder ? `${operation.holder} holds its lock.` : undefined;
      const waits = opensLater(operation.window, subject.survey.now) && 'It stops no replica before its change window.';
      const message = lines(`${origin(subject, operation)} is running.`, waits, holder);
      return [
        finding('operation-running', 'info', message, 'Follow it:', subject.plugin('status', '--watch')),
        ...also,
      ];
    }
    case 'prepared':
      return [...(subject.status.detachedRun ? scheduled(subject) : prepared(subject, operation)), ...also];
    case 'waiting': {
      const message = lines(
        `${origin(subject, operation)} stopped part of the way, with every replica left serving.`,
        ...changesLeftIn(subject),
      );
      return [finding('operation-waiting', 'warning', message, ...waysOutOf(subject, 'To continue:')), ...also];
    }
    case 'unfinished':
      return [unfinished(subject, operation), ...also];
  }
};

export const gone: FindingRule = (subject) => {
  const { exists, name, status, entry } = subject;
  const isUnread = subject.survey.unread.has(objectKindOf(name).plural as SurveyedKind) && !isStatefulSet(name);
  if (exists || isUnread || status.operation?.state === 'running') return [];
  if (entry?.journal?.operation?.template?.stage === 'replacing') {
    const message = `StatefulSet ${name} was deleted to change its template, and not created again. Nothing replaces its pods.`;
    return [finding('statefulset-gone', 'error', message, 'Recreate it from the journal:', subject.plugin('resume'))];
  }
  const fix = entry?.manifest ? ['The journal has its manifest:', subject.plugin('status', '--saved-manifest')] : [];
  const message = `${describeWorkload(name)} ${'file' in subject.survey.source ? 'is not in the file' : 'no longer exists'}.`;
  return [finding('statefulset-gone', status.operation ? 'error' : 'info', message, ...fix)];
};

export const journalUnreadable: FindingRule = ({ entry, kubectl }) => {
  if (!entry?.fault) return [];
  const { message, fix } = entry.fault;
  const look = ['Look at it:', kubectl('get', 'configmap', entry.configMap, '-o', 'yaml')];
  return [finding('journal-unreadable', 'error', lines(message), ...(fix?.split('\n') ?? look))];
};
