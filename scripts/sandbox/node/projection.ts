import fs from 'node:fs';
import path from 'node:path';
import type { Pod, PodSpec } from '../../../src/model/objects.ts';
import { pathOf, tolerate, type Api } from '../api.ts';
import { ConfigError, fieldOf, readData } from './environment.ts';

export type PodVolume = NonNullable<PodSpec['volumes']>[number];

export interface ProjectedFile {
  name: string;
  bytes: Buffer;
  mode: number;
}

/** The files of a secret, configMap, downwardAPI or projected volume. */
export async function projectedFiles(api: Api, pod: Pod, podIP: string, volume: PodVolume): Promise<ProjectedFile[]> {
  const { secret, configMap, downwardAPI, projected } = volume;
  const { defaultMode = 0o644 } = secret ?? configMap ?? downwardAPI ?? projected ?? {};
  const sources = projected?.sources ?? [
    { secret: secret && { ...secret, name: secret.secretName }, configMap, downwardAPI },
  ];
  const files: ProjectedFile[] = [];
  for (const source of sources) {
    for (const { path: name, mode = defaultMode, fieldRef } of source.downwardAPI?.items ?? []) {
      files.push({ name, mode, bytes: Buffer.from(fieldOf(pod, podIP, fieldRef?.fieldPath ?? '')) });
    }
    if (source.serviceAccountToken) {
      const bytes = Buffer.from(await tokenFor(api, pod, source.serviceAccountToken));
      files.push({ name: source.serviceAccountToken.path, mode: defaultMode, bytes });
    }
    const reference = source.secret ?? source.configMap;
    if (!reference) continue;
    const data = await readData(api, pod, source.secret ? 'secret' : 'configmap', reference);
    const items = reference.items ?? Object.keys(data).map((key) => ({ key, path: key, mode: defaultMode }));
    for (const { key, path: name, mode = defaultMode } of items) {
      if (data[key]) files.push({ name, mode, bytes: data[key] });
    }
  }
  return files;
}

/** The ServiceAccount token is bound to the pod, and becomes invalid when the pod is deleted. */
async function tokenFor(
  api: Api,
  { metadata: { namespace, name, uid }, spec }: Pod,
  { audience, expirationSeconds }: { audience?: string; expirationSeconds?: number },
): Promise<string> {
  const boundObjectRef = { apiVersion: 'v1', kind: 'Pod', name, uid };
  const request = { spec: { audiences: audience ? [audience] : [], expirationSeconds, boundObjectRef } };
  const reply = await api
    .create<{ status: { token: string } }>(
      `${pathOf('serviceaccounts', namespace, spec.serviceAccountName)}/token`,
      request,
    )
    .catch(tolerate(403, 404, 409));
  if (!reply) throw new ConfigError(`failed to fetch token for serviceaccount "${spec.serviceAccountName}"`);
  return reply.status.token;
}

/** As the kubelet does it: each name is a link into `..data`, and one rename switches them all. */
export function writeProjection(folder: string, files: ProjectedFile[], group?: number): void {
  const [data, next] = [path.join(folder, '..data'), path.join(folder, '..data_tmp')];
  const former = fs.existsSync(data) ? fs.realpathSync(data) : undefined;
  const version = fs.mkdtempSync(path.join(folder, '..version_'));
  fs.chmodSync(version, 0o755);
  for (const { name, bytes, mode } of files) {
    const file = path.join(version, name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, bytes);
    fs.chmodSync(file, group === undefined ? mode : mode | 0o440);
    if (group !== undefined) fs.chownSync(file, -1, group);
  }
  fs.symlinkSync(path.basename(version), next);
  fs.renameSync(next, data);
  for (const name of fs.readdirSync(version)) {
    const link = path.join(folder, name);
    if (!fs.lstatSync(link, { throwIfNoEntry: false })) fs.symlinkSync(`..data/${name}`, link);
  }
  if (former) fs.rmSync(former, { recursive: true });
}
