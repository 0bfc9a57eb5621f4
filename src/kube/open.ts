import { FIELD_MANAGER } from '../model/marks.ts';
import type { KubeObject, ObjectRef } from '../model/objects.ts';
import { isApiError, type Cluster, type DeleteOptions, type WriteOptions } from './cluster.ts';
import { resolveConnection, type Connection, type ConnectionOptions } from './connection.ts';
import { PODS, type Kind } from './kinds.ts';
import { listAll } from './list.ts';
import { collectionPath, objectPath, withQuery } from './paths.ts';
import { ApiSession, type Exchange, type SessionOptions } from './session.ts';
import { watchChanges } from './watch.ts';

export type ClusterOptions = ConnectionOptions & SessionOptions;

const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
};

/** Reads the kubeconfig. Nothing is sent, and no credential plugin runs, until the first request. */
export function openCluster(options: ClusterOptions = {}): Cluster {
  const connection = resolveConnection(options);
  let unused: Connection | undefined = connection;
  const latest = (): Connection => {
    const current = unused ?? withLatestUser(connection, options);
    unused = undefined;
    return current;
  };
  return clusterOver(new ApiSession(connection, latest, options));
}

/** Reads the kubeconfig again for a renewed credential, but ignores it if the context or server has changed. */
function withLatestUser(connection: Connection, options: ConnectionOptions): Connection {
  try {
    const latest = resolveConnection({ ...options, context: connection.context });
    const isSame = latest.server === connection.server && latest.context === connection.context;
    return isSame ? { ...connection, user: latest.user } : connection;
  } catch {
    return connection;
  }
}

function clusterOver(session: ApiSession, guard?: () => Promise<void>): Cluster {
  const { context, server, namespace, flags } = session.connection;

  const pathOf = (kind: Kind, ref: ObjectRef, subresource?: string): string =>
    objectPath(kind, ref.namespace ?? namespace, ref.name, subresource);

  function write<T>(exchange: Exchange, { dryRun }: WriteOptions): Promise<T> {
    const path = withQuery(exchange.path, {
      fieldManager: exchange.method === 'DELETE' ? undefined : FIELD_MANAGER,
      dryRun: dryRun ? 'All' : undefined,
      // The server times out when we do, so that an attempt that we gave up on isn't applied much later.
      timeout: `${session.timeoutSeconds}s`,
    });
    return session.json<T>({ ...exchange, path, guard: dryRun ? undefined : guard });
  }

  return {
    context: context ?? new URL(server).host,
    server,
    namespace,
    connectionFlags: flags,

    get: async <T extends KubeObject>(kind: Kind<T>, ref: ObjectRef) =>
      session.json<T>({ method: 'GET', path: pathOf(kind, ref) }).catch(unlessGone),
    list: (kind, query = {}, slim = (item) => item) => listAll(session, kind, query, slim),
    async create(kind, object, options = {}) {
      const path = collectionPath(kind, object.metadata.namespace ?? namespace);
      return write({ method: 'POST', path, body: typed(kind, object) }, options);
    },
    replace: async (kind, object, options = {}) =>
      write({ method: 'PUT', path: pathOf(kind, object.metadata), body: typed(kind, object) }, options),
    async patch(kind, ref, body, options = {}) {
      const contentType = PATCH_TYPES[options.type ?? 'merge'];
      return write({ method: 'PATCH', path: pathOf(kind, ref, options.subresource), body, contentType }, options);
    },
    async remove(kind, ref, options = {}) {
      await write({ method: 'DELETE', path: pathOf(kind, ref), body: deleteOptions(options) }, options).catch(
        unlessGone,
      );
    },
    async evict(pod, options = {}) {
      const metadata = { name: pod.name, namespace: pod.namespace ?? namespace };
      const body = { apiVersion: 'policy/v1', kind: 'Eviction', metadata, deleteOptions: deleteOptions(options) };
      await write({ method: 'POST', path: pathOf(PODS, pod, 'eviction'), body }, options);
    },
    async bind(pod, node, options = {}) {
      const metadata = { name: pod.name, uid: pod.uid };
      const body = { apiVersion: 'v1', kind: 'Binding', metadata, target: { kind: 'Node', name: node } };
      await write({ method: 'POST', path: pathOf(PODS, pod, 'binding'), body }, options);
    },

    watch(kind, query, onChange, signal) {
      // A bad namespace is thrown here, where the caller can catch it.
      collectionPath(kind, query.namespace);
      void watchChanges(session, kind, query, onChange, signal);
    },
    logs: async (pod, options = {}) =>
      session.text({ method: 'GET', path: withQuery(pathOf(PODS, pod, 'log'), options) }),
    async exec({ name, namespace: home = namespace }, container, command, execOptions) {
      const { execIn } = await import('./exec.ts');
      const options = await session.upgradeOptions();
      await guard?.();
      return execIn(session, options, { namespace: home, name, container, command }, execOptions);
    },
    request: (method, path, options = {}) => session.json({ method, path, ...options }),

    guarded: (next) =>
      clusterOver(session, async () => {
        await guard?.();
        await next();
      }),
    close: () => session.close(),
  };
}

const typed = ({ apiVersion, kind }: Kind, object: KubeObject): KubeObject => ({ ...object, apiVersion, kind });

/** If a DELETE request has a body, the API server reads `dryRun` only from that body. */
const deleteOptions = ({ uid, resourceVersion, gracePeriodSeconds, propagation, dryRun }: DeleteOptions): object => ({
  apiVersion: 'v1',
  kind: 'DeleteOptions',
  preconditions: uid || resourceVersion ? { uid, resourceVersion } : undefined,
  gracePeriodSeconds,
  propagationPolicy: propagation,
  dryRun: dryRun ? ['All'] : undefined,
});

function unlessGone(error: unknown): undefined {
  if (isApiError(error, 404)) return undefined;
  throw error;
}
