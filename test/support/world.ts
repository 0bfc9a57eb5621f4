import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { Api, kubeconfigFor, pathOf, tolerate, type Connection } from '../../scripts/sandbox/api.ts';
import { until } from '../../scripts/sandbox/until.ts';
import { demolish } from './demolish.ts';
import { FaultProxy } from './fault-proxy.ts';
import { auditLedgers } from './ledger-audit.ts';
import { leftovers } from './leftovers.ts';
import { linesWithMissingValues, Running, wordsOf, type Result } from './program.ts';
import { deploymentOf } from './rules.ts';
import { Scenery } from './scenery.ts';
import type { Stage } from './stage.ts';

export interface RunOptions {
  /** `admin`, or a token from `world.user`. Default: a user with only the roles in plugin/rbac. */
  as?: string;
  via?: FaultProxy;
  /**
   * False runs it as a user who lacks the detach role, and so may not create a watchdog. That is the default if `via`
   * is set to kill the program, so that the test finds the cluster as the program left it.
   */
  watchdog?: boolean;
  env?: NodeJS.ProcessEnv;
  input?: string;
}

/** One test's part of a cluster, the program to run in it, and the checks that follow. */
export class World extends Scenery {
  readonly runs: Running[] = [];
  readonly proxies: FaultProxy[] = [];
  /** The program's home and working directory. */
  readonly dir = path.join(this.stage.dir, this.namespace);
  /** Ended before the world is, for a story that can't say `await using`. */
  readonly companions = new AsyncDisposableStack();
  readonly #pending: Promise<unknown>[] = [];
  /** Runs of the program through kubectl, a shell or the like. */
  readonly #wrapped: Running[] = [];
  #token = '';
  #tokenWithoutDetach = '';

  /** `skip` is called when the test asks for something that only the sandbox has. */
  static async open(
    stage: Stage,
    skip: (why: string) => never = assert.fail,
    name = `t-${randomBytes(3).toString('hex')}`,
  ): Promise<World> {
    const world = new World(stage, new Api(stage.admin), name, skip);
    const { api, namespace } = world;
    fs.mkdirSync(world.dir);
    await api.create(pathOf('namespaces'), { metadata: { name: namespace } });
    await api.create(pathOf('serviceaccounts', namespace), { metadata: { name: 'default' } }).catch(tolerate(409));
    await world.watcher.start();
    const roles = stage.roles.length > 0 ? stage.roles : ['cluster-admin'];
    [world.#token = '', world.#tokenWithoutDetach = ''] = await world.#accounts(
      roles,
      roles.filter((role) => !role.endsWith('-detach')),
    );
    return world;
  }

  /** The token of a new user with these RBAC rules, in the whole cluster. */
  async user(rules: object[]): Promise<string> {
    const name = `${this.namespace}-${randomBytes(2).toString('hex')}`;
    await this.createGlobal('clusterroles', { metadata: { name }, rules });
    return (await this.#accounts([name]))[0] ?? '';
  }

  /** The tokens of new users, one for each list of roles. */
  async #accounts(...rolesOfEach: string[][]): Promise<string[]> {
    const { api, namespace } = this;
    const users = rolesOfEach.map((roles) => ({ roles, name: `user-${randomBytes(3).toString('hex')}` }));
    for (const { name } of users) await api.create(pathOf('serviceaccounts', namespace), { metadata: { name } });
    for (const role of new Set(rolesOfEach.flat())) {
      await this.createGlobal('clusterrolebindings', {
        metadata: { name: `${namespace}-${users[0]?.name}-${role}` },
        subjects: users
          .filter(({ roles }) => roles.includes(role))
          .map(({ name }) => ({ kind: 'ServiceAccount', namespace, name })),
        roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: role },
      });
    }
    return Promise.all(
      users.map(async ({ name }) => {
        const request = `${pathOf('serviceaccounts', namespace, name)}/token`;
        const spec = { expirationSeconds: 86_400 };
        return (await api.create<{ status: { token: string } }>(request, { spec })).status.token;
      }),
    );
  }

  async proxy(proxyTls = this.stage.proxyTls): Promise<FaultProxy> {
    const proxy = await new FaultProxy({ ...this.stage, proxyTls }).open();
    this.proxies.push(proxy);
    return proxy;
  }

  /** The environment that the program gets. Its kubeconfig has this world's namespace. */
  env({ via, env, watchdog = !via?.kills, ...options }: RunOptions = {}): NodeJS.ProcessEnv {
    const { as = watchdog ? this.#token : this.#tokenWithoutDetach } = options;
    const { admin, proxyTls, bin } = this.stage;
    const user: Connection = as === 'admin' ? admin : { ...admin, token: as, cert: undefined, key: undefined };
    const connection = via ? { server: via.url, ca: proxyTls.ca, token: user.token } : user;
    const KUBECONFIG = path.join(this.dir, `kubeconfig-${randomBytes(3).toString('hex')}`);
    fs.writeFileSync(KUBECONFIG, kubeconfigFor(connection, this.namespace), { mode: 0o600 });
    const { PATH, STS_STORAGE_MOVER_IMAGE } = process.env;
    return { KUBECONFIG, HOME: this.dir, PATH: `${bin}${path.delimiter}${PATH}`, STS_STORAGE_MOVER_IMAGE, ...env };
  }

  start(command: string | string[], options: RunOptions = {}): Running {
    const { program, buildError } = this.stage;
    if (buildError) throw new Error(`The program did not build: ${buildError}`);
    const args = wordsOf(command);
    const env = this.env(args.includes('--detach') ? { watchdog: true, ...options } : options);
    const running = new Running(program, args, env, options.input);
    this.runs.push(running);
    const latest = (this.watcher.command = { line: running.args.join(' ') });
    this.#pending.push(running.result.then(({ code }) => Object.assign(latest, { code })));
    if (options.via) options.via.victim = running;
    this.#noteEvacuation(command, running);
    if (running.args[0] === 'cleanup') {
      this.watcher.cleanups++;
      this.#pending.push(running.result.then(() => this.watcher.catchUp()).finally(() => this.watcher.cleanups--));
    }
    return running;
  }

  async run(command: string | string[], options?: RunOptions): Promise<Result> {
    const result = await this.start(command, options).result;
    await this.watcher.catchUp();
    return result;
  }

  /** Runs any other program, such as kubectl or helm, as the administrator. */
  exec(command: string | string[], options: RunOptions = {}): Promise<Result> {
    const running = new Running(wordsOf(command), [], this.env({ as: 'admin', ...options }), options.input);
    if (/kubectl[ -]sts[-_]storage/.test(wordsOf(command).join(' '))) this.#wrapped.push(running);
    else this.watcher.stuck.changedAt = Date.now();
    if (options.via) options.via.victim = running;
    this.#noteEvacuation(command, running);
    return running.result;
  }

  #noteEvacuation(command: string | string[], running: Running): void {
    if (/\bevacuate\b/.test(String(command))) this.watcher.nodes.evacuations.push(() => running.output);
  }

  /** Each replica's present volumes hold every write that it ever acknowledged, and each start found them there. */
  async expectNoWriteLost(): Promise<void> {
    await this.watcher.catchUp();
    await this.writing();
    const { ledgers, losses } = auditLedgers(this.watcher.ledgerRuns());
    assert.deepEqual(losses, []);
    assert.ok(
      ledgers.some(({ entries }) => entries.length > 0),
      'no write was ever acknowledged',
    );
    for (const { pod, volume, entries } of this.sandbox ? ledgers : []) {
      const claimName = this.#claimOf(pod, volume);
      const claim = this.watcher.claims.get(`${this.namespace}/${claimName}`);
      // A replica that was scaled away may have had its claim removed.
      if (!claim && !this.replicas().includes(pod)) continue;
      const stored = await this.#readLedger(claimName, entries.length);
      assert.ok(stored === entries.join(''), `${claimName} lacks some of its ${entries.length} acknowledged writes`);
    }
  }

  #claimOf(pod: string, volume: string): string {
    const ofDeployment = this.watcher.changes
      .flatMap((change) => (change.resource === 'pods' && change.object) || [])
      .findLast(({ metadata }) => deploymentOf(metadata) === pod)
      ?.spec.volumes?.find(({ name }) => name === volume)?.persistentVolumeClaim;
    if (ofDeployment) return ofDeployment.claimName;
    const set = this.watcher.sets.get(`${this.namespace}/${pod.replace(/-\d+$/, '')}`);
    const byName = set?.spec.template.spec?.volumes?.find(({ name }) => name === volume)?.persistentVolumeClaim;
    // A renamed volume is still mounted where the ledger writes.
    const mount = set?.spec.template.spec?.containers[0]?.volumeMounts?.find(
      ({ mountPath }) => mountPath === `/${volume}`,
    );
    return byName?.claimName ?? `${mount?.name ?? volume}-${pod}`;
  }

  async #readLedger(claim: string, entries: number): Promise<string> {
    const disk = await this.files(claim);
    const subPaths = this.watcher.changes
      .flatMap((change) => (change.resource === 'statefulsets' && change.object?.spec.template.spec?.containers) || [])
      .flatMap(({ volumeMounts = [] }) => volumeMounts.flatMap(({ subPath }) => subPath ?? []));
    const candidates = fs.statSync(disk).isFile()
      ? [disk]
      : ['', ...subPaths].map((each) => path.join(disk, each, 'ledger'));
    const file = candidates.find((each) => fs.existsSync(each));
    if (!file) return '';
    const handle = await fs.promises.open(file);
    const { buffer } = await handle.read(Buffer.alloc(16 * entries)).finally(() => handle.close());
    return buffer.toString();
  }

  /** No cordon, finalizer, temporary object or passing annotation of the program's. Deletions get time to finish. */
  async expectNothingLeft(): Promise<void> {
    let left: string[] = [];
    const isClean = async (): Promise<boolean> => (left = await leftovers(this)).length === 0;
    await until('nothing to be left', isClean, this.sandbox ? 20 : 120).catch((error: unknown) => {
      assert.deepEqual(left, []);
      throw error;
    });
  }

  /** The rules held throughout, every fault fired, and no message lacks a value. The fixture calls this after each test. */
  async verify(): Promise<void> {
    const [error] = this.proxies.flatMap(({ errors }) => errors);
    if (error) throw error;
    assert.deepEqual([...this.runs, ...this.#wrapped].flatMap(linesWithMissingValues), []);
    const violations = await this.watcher.violations();
    assert.deepEqual(
      violations.map(({ rule, message }) => `${rule}: ${message}`),
      [],
    );
    const unfired = this.proxies.flatMap(({ faults }) => faults).filter(({ fired, optional }) => !fired && !optional);
    assert.deepEqual(
      unfired.map(({ description }) => `never fired: ${description}`),
      [],
    );
  }

  async close(): Promise<void> {
    for (const running of this.runs) running.signal('SIGKILL');
    for (const proxy of this.proxies) proxy.close();
    try {
      await Promise.allSettled([...this.#pending, this.companions.disposeAsync()]);
      await demolish(this);
      await Promise.all(this.globals.map((each) => this.api.delete(each)));
    } finally {
      this.watcher.stop();
      this.api.close();
    }
  }
}
