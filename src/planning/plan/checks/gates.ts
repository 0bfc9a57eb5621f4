import { clusterCommand, shellWord, type Address } from '../../../model/command-line.ts';
import type { PodSpec } from '../../../model/objects.ts';
import { dataContainersOf, programOf } from '../../../model/profile.ts';

// Applications that are Ready before they have caught up, and have no profile. None of these gates has been run
// against its server.

interface KnownApplication {
  name: string;
  /** The last part of the image's name. */
  image: RegExp;
  /** A shell command. `exec` runs what follows it in the replica's container. */
  gate?(exec: string, image: string): string;
  /** What to do if there is no gate. */
  advice?: string;
}

function kafkaTopics(image: string): string {
  if (/(^|\/)cp-[a-z]+(:|@|$)/.test(image)) return 'kafka-topics';
  return image.includes('bitnami') ? 'kafka-topics.sh' : '/opt/kafka/bin/kafka-topics.sh';
}

const KNOWN: KnownApplication[] = [
  {
    name: 'Kafka',
    image: /^(kafka|cp-kafka|cp-server)$/,
    // The tool would try to open the broker's JMX and agent ports.
    gate: (exec, image) =>
      `out=$(${exec} env JMX_PORT= KAFKA_JMX_OPTS= KAFKA_OPTS= ${kafkaTopics(image)} --bootstrap-server localhost:9092 --describe --under-replicated-partitions) && test -z "$out"`,
  },
  {
    name: 'CockroachDB',
    image: /^cockroach$/,
    gate: (exec) =>
      `${exec} /cockroach/cockroach node status --ranges --format tsv --certs-dir /cockroach/cockroach-certs | awk -F "\\t" "NR == 1 { for (i = 1; i <= NF; i++) if (\\$i ~ /^ranges_underreplicated/) c = i; next } \\$c != 0 { bad = 1 } END { exit bad || NR < 2 }"`,
  },
  {
    name: 'ClickHouse',
    image: /^clickhouse(-server)?$/,
    gate: (exec) =>
      `${exec} clickhouse-client --query "select count() from system.replicas where is_readonly or absolute_delay > 3 or active_replicas < total_replicas" | grep -qx 0`,
  },
  {
    name: 'Consul',
    image: /^consul(-enterprise)?$/,
    gate: (exec) => `${exec} consul operator autopilot state | grep -q "^Healthy: *true"`,
  },
  { name: 'NATS', image: /^nats$/, gate: (exec) => `${exec} wget -q -O /dev/null http://localhost:8222/healthz` },
  {
    name: 'Elasticsearch',
    image: /^elasticsearch(-oss)?$/,
    advice: 'Add --app opensearch, which uses the same API but is untested on Elasticsearch, or give a --gate.',
  },
];

/** The known application in these pods, with what to give instead of a profile. */
export function knownApplicationIn(
  spec: PodSpec | undefined,
  address: Address,
): { name: string; fix: string } | undefined {
  for (const { name: container, image = '' } of dataContainersOf(spec)) {
    const known = KNOWN.find((each) => each.image.test(programOf(image)));
    if (!known) continue;
    const exec = `${clusterCommand(address, 'exec')} -n "$STS_NAMESPACE" "$STS_POD" -c ${shellWord(container)} --`;
    const fix = known.gate
      ? `Add a gate such as this one. It is untested, so try it first, and adapt its port and credentials:\n--gate ${shellWord(known.gate(exec, image))}`
      : (known.advice ?? '');
    return { name: known.name, fix };
  }
  return undefined;
}
