import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeObject } from '../../src/model/objects.ts';

// A separate small API client, so that a bug in the plugin's client can't also affect the sandbox and the tests.

/** Certificates and keys are PEM text. */
export interface Connection {
  server: string;
  ca?: string;
  servername?: string;
  token?: string;
  cert?: string;
  key?: string;
}

const GROUPS: Record<string, string[]> = {
  'apis/apps/v1': ['statefulsets', 'deployments', 'replicasets', 'daemonsets', 'controllerrevisions'],
  'apis/batch/v1': ['jobs'],
  'apis/policy/v1': ['poddisruptionbudgets'],
  'apis/coordination.k8s.io/v1': ['leases'],
  'apis/networking.k8s.io/v1': ['networkpolicies'],
  'apis/rbac.authorization.k8s.io/v1': ['roles', 'rolebindings', 'clusterroles', 'clusterrolebindings'],
  'apis/apiextensions.k8s.io/v1': ['customresourcedefinitions'],
  'apis/snapshot.storage.k8s.io/v1': ['volumesnapshots', 'volumesnapshotcontents', 'volumesnapshotclasses'],
  'apis/scheduling.k8s.io/v1': ['priorityclasses'],
  'apis/storage.k8s.io/v1': [
    'storageclasses',
    'csidrivers',
    'csinodes',
    'volumeattachments',
    'volumeattributesclasses',
  ],
};

/** `pathOf('pods', 'prod', 'db-0')`; the namespace is undefined for a whole cluster. */
export function pathOf(resource: string, namespace?: string, name?: string): string {
  const group = Object.keys(GROUPS).find((each) => GROUPS[each]?.includes(resource)) ?? 'api/v1';
  return ['', group, ...(namespace ? ['namespaces', namespace] : []), resource, ...(name ? [name] : [])].join('/');
}

export const pathTo = (resource: string, { metadata }: KubeObject): string =>
  pathOf(resource, metadata.namespace, metadata.name);

export class ApiError extends Error {
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

/** For `.catch(tolerate(404, 409))`. */
export const tolerate =
  (...codes: number[]) =>
  (error: unknown): undefined => {
    if (!(error instanceof ApiError && codes.includes(error.code))) throw error;
  };

export class Api {
  readonly connection: Connection;
  readonly agent: https.Agent;
  /** When it last sent anything but a GET, in milliseconds since 1970. */
  wroteAt = 0;

  constructor(connection: Connection) {
    const { ca, cert, key, servername } = connection;
    this.connection = connection;
    this.agent = new https.Agent({ keepAlive: true, ca, cert, key, servername });
  }

  /** The reply as a stream, once it is known to be a success. */
  async open(method: string, path: string, body?: unknown, type = 'application/json'): Promise<IncomingMessage> {
    const { server, token } = this.connection;
    if (method !== 'GET') this.wroteAt = Date.now();
    const payload = body === undefined ? '' : JSON.stringify(body);
    const headers = {
      'content-type': type,
      'content-length': Buffer.byteLength(payload),
      'user-agent': 'sandbox',
      ...(token && { authorization: `Bearer ${token}` }),
    };
    const reply = await new Promise<IncomingMessage>((resolve, reject) => {
      https
        .request(server + path, { method, headers, agent: this.agent }, resolve)
        .on('error', reject)
        .end(payload);
    });
    const code = reply.statusCode ?? 500;
    if (code >= 300) throw new ApiError(code, `${method} ${path}: ${code} ${await text(reply)}`);
    return reply;
  }

  async send<T = KubeObject>(method: string, path: string, body?: unknown, type?: string): Promise<T> {
    return JSON.parse(await text(await this.open(method, path, body, type))) as T;
  }

  async text(path: string): Promise<string> {
    return text(await this.open('GET', path));
  }

  get<T = KubeObject>(path: string): Promise<T> {
    return this.send('GET', path);
  }

  find<T = KubeObject>(path: string): Promise<T | undefined> {
    return this.get<T>(path).catch(tolerate(404));
  }

  async list<T = KubeObject>(path: string): Promise<T[]> {
    return (await this.get<{ items: T[] }>(path)).items;
  }

  create<T = KubeObject>(path: string, object: object): Promise<T> {
    return this.send('POST', path, object);
  }

  /** A JSON patch if given an array, else a merge patch. */
  patch<T = KubeObject>(path: string, change: object): Promise<T> {
    return this.send('PATCH', path, change, `application/${Array.isArray(change) ? 'json' : 'merge'}-patch+json`);
  }

  /** Merges lists such as conditions by their keys. */
  patchStrategically<T = KubeObject>(path: string, change: object): Promise<T> {
    return this.send('PATCH', path, change, 'application/strategic-merge-patch+json');
  }

  /** Server-side apply of any kind of object. `namespace` is the default for namespaced objects. */
  async apply<T = KubeObject>(object: KubeObject, namespace = 'default'): Promise<T> {
    const { apiVersion = 'v1', kind, metadata } = object;
    const root = `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion}`;
    const { resources } = await this.get<{ resources: { name: string; kind: string; namespaced: boolean }[] }>(root);
    const resource = resources.find((each) => each.kind === kind && !each.name.includes('/'));
    if (!resource) throw new ApiError(404, `${apiVersion} has no ${kind}`);
    const scope = resource.namespaced ? `/namespaces/${metadata.namespace ?? namespace}` : '';
    const path = `${root}${scope}/${resource.name}/${metadata.name}?fieldManager=sandbox&force=true`;
    return this.send('PATCH', path, object, 'application/apply-patch+yaml');
  }

  /** An object that is already gone is fine. */
  async delete(path: string, options: object = {}): Promise<void> {
    await this.send('DELETE', path, options).catch(tolerate(404));
  }

  close(): void {
    this.agent.destroy();
  }
}

export function kubeconfigFor({ server, ca, servername, token, cert, key }: Connection, namespace?: string): string {
  const data = (pem?: string): string | undefined => pem && Buffer.from(pem).toString('base64');
  const cluster = { server, 'certificate-authority-data': data(ca), 'tls-server-name': servername };
  const user = { token, 'client-certificate-data': data(cert), 'client-key-data': data(key) };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'sandbox',
    clusters: [{ name: 'sandbox', cluster }],
    users: [{ name: 'sandbox', user }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user: 'sandbox', namespace } }],
  };
  return JSON.stringify(config, undefined, 2);
}
