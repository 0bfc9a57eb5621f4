import fs from 'node:fs';
import path from 'node:path';
import { until } from '../../../scripts/sandbox/until.ts';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { recoverySwitch, SLOW_RECOVERY_ENV } from '../recovery-switch.ts';
import { secretEnv } from '../secret-env.ts';
import type { SlowRecovery } from '../slow-recovery.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/minio:1';
const FIRST_PORT = 19_000;
const ORDINALS = [0, 1, 2, 3];
const CLIENT = path.join(import.meta.dirname, 'client.sh');

/** Four servers of real MinIO with a drive each, of which writes need three, under a client that never stops writing. */
export class MinIo {
  readonly password: string;
  readonly recovery: SlowRecovery;
  client!: Client;
  readonly #world: World;

  private constructor(world: World) {
    this.#world = world;
    this.password = `secret"\\${world.namespace}`;
    this.recovery = recoverySwitch(world, (pod) => this.#isDriveOnline(pod));
  }

  static async start(world: World, { pauseSeconds = 0.3 } = {}): Promise<MinIo> {
    const minio = new MinIo(world);
    const env = [
      ...envOf({ MINIO_ROOT_USER: 'admin', FIRST_PORT: String(FIRST_PORT), PAUSE: String(pauseSeconds), HOME: '/tmp' }),
      // The sandbox's volumes are on the root filesystem, which MinIO refuses outside its own tests.
      ...envOf({ MINIO_CI_CD: 'on', MINIO_BROWSER: 'off', MINIO_UPDATE: 'off' }).slice(2),
      ...(await secretEnv(world, { MINIO_ROOT_PASSWORD: minio.password })),
    ];
    // MinIO's chart has no readiness probe.
    const command = scriptCommand(path.join(import.meta.dirname, 'server.sh'));
    const server = { name: 'minio', image: IMAGE, command, env: [...env, SLOW_RECOVERY_ENV] };
    const securityContext = { runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000 };
    await startServers(world, { replicas: ORDINALS.length, containers: [server], pod: { securityContext } });
    minio.client = await Client.start(world, {
      name: 'writer',
      image: IMAGE,
      command: [...scriptCommand(CLIENT), 'write'],
      env,
    });
    await until('all drives to be online', () => minio.isWhole());
    return minio;
  }

  /** With the peer left out, the others make a write quorum only if this pod's drive is among them. */
  async #isDriveOnline(pod: string): Promise<boolean> {
    const peer = pod === 'db-0' ? 1 : 0;
    const url = `http://db-${peer}.db:${FIRST_PORT + peer}/minio/health/cluster?maintenance=true`;
    const { code } = await this.#world.exec(['kubectl', 'exec', `db-${peer}`, '--', 'curl', '--silent', '--fail', url]);
    return code === 0;
  }

  /** The pod that the client writes through. */
  async serverInUse(): Promise<string> {
    const log = await this.#world.api.text(`${this.#world.path('pods', this.client.name)}/log`);
    return log.match(/(?<=^trying )\S+/gm)?.at(-1) ?? 'db-0';
  }

  /** Whether every server has all drives online. */
  async isWhole(): Promise<boolean> {
    const urls = ORDINALS.map(
      (each) => `http://db-${each}.db:${FIRST_PORT + each}/minio/health/cluster?maintenance=true`,
    );
    const ask = ['kubectl', 'exec', 'db-0', '--', 'curl', '--silent', '--fail', '--fail-early', ...urls];
    return (await this.#world.exec(ask)).code === 0;
  }

  /** Resolves to how many writes there are. The client keeps writing. */
  async expectNoWriteLost(): Promise<number> {
    await this.client.writing();
    const writes = await this.client.acknowledged();
    const read = ['bash', '-c', fs.readFileSync(CLIENT, 'utf8'), 'client', 'read'];
    const keysOn = async (pod: string): Promise<string[]> =>
      (await runIn(this.#world, pod, [...read, pod.slice(-1), writes.at(-1)?.key ?? '0'])).split('\n');
    for (const ordinal of ORDINALS) await expectWritesOn(`db-${ordinal}`, writes, keysOn);
    return writes.length;
  }
}
