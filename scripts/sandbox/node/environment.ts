import type { ConfigMap, Labels, Node, Pod, PodSpec } from '../../../src/model/objects.ts';
import { bytesOf } from '../../../src/model/quantity.ts';
import { pathOf, type Api } from '../api.ts';

export type ContainerSpec = PodSpec['containers'][number];

/** A fault in a pod's spec, or in what it refers to. The kubelet reports it and tries again. */
export class ConfigError extends Error {}

/** A downward API field. */
export function fieldOf({ metadata, spec }: Pod, podIP: string, field: string): string {
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.*)'\])?$/.exec(field) ?? [];
  if (map) {
    const values = (map === 'labels' ? metadata.labels : metadata.annotations) ?? {};
    if (key !== undefined) return values[key] ?? '';
    const lines = Object.keys(values).map((each) => `${each}=${JSON.stringify(values[each])}`);
    return lines.sort().join('\n');
  }
  const fields: Record<string, string | undefined> = {
    'metadata.name': metadata.name,
    'metadata.namespace': metadata.namespace,
    'metadata.uid': metadata.uid,
    'spec.nodeName': spec.nodeName,
    'spec.serviceAccountName': spec.serviceAccountName,
    'status.hostIP': '127.0.0.1',
    'status.podIP': podIP,
    'status.podIPs': podIP,
  };
  return fields[field] ?? '';
}

/** As Kubernetes does in commands and values: `$(NAME)` if it is set, and `$$` for `$`. */
export const expand = (text: string, env: Labels): string =>
  text.replace(/\$\$|\$\(([^)]*)\)/g, (whole, name?: string) => (name === undefined ? '$' : (env[name] ?? whole)));

export async function readData(
  api: Api,
  pod: Pod,
  kind: 'secret' | 'configmap',
  { name, optional }: { name?: string; optional?: boolean },
): Promise<Record<string, Buffer>> {
  const object = await api.find<ConfigMap>(pathOf(`${kind}s`, pod.metadata.namespace, name));
  if (!object && !optional) throw new ConfigError(`${kind} "${name}" not found`);
  const decode = (data: Labels | undefined, encoding: BufferEncoding): Record<string, Buffer> =>
    Object.fromEntries(Object.entries(data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]));
  return { ...decode(object?.data, kind === 'secret' ? 'base64' : 'utf8'), ...decode(object?.binaryData, 'base64') };
}

/** A container that has no limit is told what its node has. */
async function limitOf(api: Api, pod: Pod, { resources }: ContainerSpec, resource: string): Promise<string> {
  const limit = resources?.limits?.[resource];
  const node = limit ? undefined : await api.find<Node>(pathOf('nodes', undefined, pod.spec.nodeName));
  return String(bytesOf(limit ?? node?.status?.allocatable?.[resource]));
}

export async function environmentOf(api: Api, pod: Pod, podIP: string, container: ContainerSpec): Promise<Labels> {
  const { hostname, port } = new URL(api.connection.server);
  const env: Labels = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  for (const { prefix = '', secretRef, configMapRef } of container.envFrom ?? []) {
    const data = await readData(api, pod, secretRef ? 'secret' : 'configmap', secretRef ?? configMapRef ?? {});
    for (const [key, value] of Object.entries(data)) env[prefix + key] = value.toString();
  }
  for (const { name, value = '', valueFrom = {} } of container.env ?? []) {
    const { fieldRef, resourceFieldRef, secretKeyRef, configMapKeyRef } = valueFrom;
    if (resourceFieldRef?.resource.startsWith('limits.')) {
      env[name] = await limitOf(api, pod, container, resourceFieldRef.resource.slice('limits.'.length));
      continue;
    }
    const reference = secretKeyRef ?? configMapKeyRef;
    if (!reference) {
      env[name] = fieldRef ? fieldOf(pod, podIP, fieldRef.fieldPath) : expand(value, env);
      continue;
    }
    const found = (await readData(api, pod, secretKeyRef ? 'secret' : 'configmap', reference))[reference.key];
    if (found) env[name] = found.toString();
    else if (!reference.optional) throw new ConfigError(`couldn't find key ${reference.key} in ${reference.name}`);
  }
  return env;
}
