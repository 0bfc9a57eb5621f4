// What a rename means for the application and its neighbours. The plan says it before the name is typed.
import { namesOf } from '../../../model/cluster-state.ts';
import { notice, refusal, warning, type Finding } from '../../../model/finding.ts';
import type { Labels, Pod, PodSpec } from '../../../model/objects.ts';
import { describeTarget, type PodOwner, type Transfer } from '../../../model/rename.ts';
import { matchesSelector } from '../../../model/selectors.ts';
import { listOf } from '../../../model/wording.ts';
import { isStatefulSet } from '../../../model/workload.ts';
import { asSet, ownPodsOf, podSpecOf, type RenameSide, type RenameSides } from './sides.ts';

/** By image: what each database does when its hosts get new names. */
const STORES_NAMES: [RegExp, string][] = [
  [/rabbitmq/, 'RabbitMQ names its data directory after the host, so a renamed node starts with no queues'],
  [/etcd/, "etcd stores its members' peer URLs"],
  [/mongo/, "MongoDB stores its members' host names in the replica set's configuration"],
  [/patroni|spilo|repmgr/, "Patroni and repmgr store their members' names"],
  [/galera|xtradb/, 'Galera has to be bootstrapped after all its nodes have stopped'],
  [
    /mysql|mariadb|percona-server/,
    "A MySQL replica stores its source's host name, and a replication group its members'",
  ],
  [/redis|valkey/, "Redis Sentinel and Redis Cluster store their members' addresses"],
  [/zookeeper/, "ZooKeeper's configuration lists its members' host names"],
  [/kafka|redpanda/, "Kafka's controller quorum and advertised listeners have the brokers' host names"],
  [/vault|openbao|consul/, "Raft storage holds its peers' addresses"],
  [/clickhouse/, "ClickHouse's replicated tables hold their replicas' names"],
  [/\bnats\b/, "NATS JetStream identifies its peers by their servers' names"],
];

function memberNameFindings({ source, target }: RenameSides, next: PodOwner): Finding[] {
  if (!isStatefulSet(source.name) && !isStatefulSet(target.name)) return [];
  const { containers, initContainers = [] } = podSpecOf(next);
  const images = [...containers, ...podSpecOf(source.workload).containers].map(({ image = '' }) => image);
  const [, known] = STORES_NAMES.find(([pattern]) => images.some((image) => pattern.test(image))) ?? [];
  const texts = [...containers, ...initContainers].flatMap(({ env = [], command = [], args = [] }) => [
    ...env.map(({ value = '' }) => value),
    ...command,
    ...args,
  ]);
  const stale = namesOf(ownPodsOf(source))
    .filter(() => source.name !== target.name)
    .concat(source.namespace === target.namespace ? [] : `.${source.namespace}.svc`)
    .filter((name) => texts.some((text) => text.includes(name)));
  const fix = 'Follow its own procedure for new host names. If it fails to start, rollback restores the old names.';
  return [
    ...(known ? [warning('member-names', `${known}.`, fix)] : []),
    ...(stale.length > 0
      ? [
          warning(
            'member-names',
            `The new pods' command or environment still has ${listOf(stale)}.`,
            'Deploy the new workload with the new names first.',
          ),
        ]
      : []),
  ];
}

function outageFinding({ source, target }: Transfer, next: PodOwner): Finding {
  const isOrdered =
    isStatefulSet(target.name) && target.replicas > 1 && asSet(next).spec.podManagementPolicy !== 'Parallel';
  const sentences = [
    `The service stops: all pods of ${describeTarget(source)} stop together, whatever a PodDisruptionBudget says, and come back with other pod names and DNS names.`,
    isOrdered && 'They start one after the other, so each must become Ready without the later ones.',
  ];
  return warning('rename-outage', sentences.filter(Boolean).join(' '), '');
}

/** The Services and budgets of a namespace that select a pod with these labels. */
const selectorsOf = ({ services, budgets }: RenameSide, labels: (Labels | undefined)[]): string[] => [
  ...services
    .filter(
      ({ spec }) => spec?.selector && labels.some((each) => matchesSelector({ matchLabels: spec.selector }, each)),
    )
    .map(({ metadata }) => `Service ${metadata.name}`),
  ...budgets
    .filter(({ spec }) => spec?.selector && labels.some((each) => matchesSelector(spec.selector, each)))
    .map(({ metadata }) => `PodDisruptionBudget ${metadata.name}`),
];

function leftBehindFindings({ source, target }: RenameSides, next: PodOwner, pods: Pod[]): Finding[] {
  const labelsOf = (some: Pod[]): (Labels | undefined)[] => some.map(({ metadata }) => metadata.labels);
  const after = selectorsOf(target, labelsOf(pods));
  const lost = selectorsOf(source, labelsOf(ownPodsOf(source))).filter((each) => !after.includes(each));
  const hasService = ({ services }: RenameSide, workload: PodOwner | undefined): boolean =>
    services.some(({ metadata }) => workload && metadata.name === asSet(workload).spec.serviceName);
  const { serviceName } = asSet(next).spec;
  const instead = after.length > 0 ? ` The new pods are selected by ${listOf(after)}.` : '';
  return [
    lost.length > 0
      ? warning(
          'not-moved',
          `${listOf(lost)} will select no pod.${instead}`,
          'Point the clients at the new name, or create these for it.',
        )
      : notice(
          'not-moved',
          'Only the workload and its PVCs are renamed. Update whatever else names it, such as a HorizontalPodAutoscaler or a backup schedule.',
          '',
        ),
    ...(serviceName && hasService(source, source.workload) && !hasService(target, next)
      ? [
          refusal(
            'service-name',
            `There is no Service ${target.namespace}/${serviceName}, so the new pods would have no DNS names.`,
            'Create that headless Service first.',
          ),
        ]
      : []),
  ];
}

function crossingFinding({ source, target }: Transfer, spec: PodSpec | undefined): Finding {
  const template = spec
    ? ` The pod template from ${source.namespace} will run there as the ServiceAccount ${spec.serviceAccountName ?? 'default'}, with access to that namespace's Secrets.`
    : '';
  return warning(
    'crosses-namespaces',
    `Whoever can create pods in ${target.namespace} will be able to read and change this data.${template}`,
    '',
  );
}

/** `next` is the workload that gets the PVs, if there is one, and `pods` are the pods that it will create. */
export function consequencesOf(
  sides: RenameSides,
  transfer: Transfer,
  next: PodOwner | undefined,
  pods: Pod[],
  isCopied: boolean,
): Finding[] {
  const { source, target } = sides;
  return [
    ...(next && ownPodsOf(source).length > 0 ? [outageFinding(transfer, next)] : []),
    ...(next && source.workload ? [...memberNameFindings(sides, next), ...leftBehindFindings(sides, next, pods)] : []),
    ...(source.namespace === target.namespace
      ? []
      : [crossingFinding(transfer, isCopied ? podSpecOf(next) : undefined)]),
  ];
}
