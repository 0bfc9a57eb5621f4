import fs from 'node:fs';
import path from 'node:path';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../database.ts';
import { recoverySwitch, SLOW_RECOVERY_ENV } from '../recovery-switch.ts';
import type { SlowRecovery } from '../slow-recovery.ts';
import type { World } from '../world.ts';

const IMAGE = 'lab.test/zookeeper:1';
const CLIENT_PORT = '12181';
const CLIENT = ['python3', '-c', fs.readFileSync(path.join(import.meta.dirname, 'client.py'), 'utf8')];

const send = (word: string): string => `exec 3<>/dev/tcp/$POD_IP/$CLIENT_PORT && printf ${word} >&3 && cat <&3`;

/** Real ZooKeeper servers, whose probe is `ruok` as in the common charts. Without `ensemble`, each is standalone. */
export function startZooKeepers(world: World, replicas: number, ensemble: string[] = []): Promise<void> {
  const ZOO_SERVERS = ensemble.map((pod, index) => `server.${index + 1}=${pod}.db:12888:13888`).join(' ');
  const server = {
    name: 'zookeeper',
    image: IMAGE,
    command: scriptCommand(path.join(import.meta.dirname, 'server.sh')),
    env: [...envOf({ ZOO_SERVERS, CLIENT_PORT }), SLOW_RECOVERY_ENV],
    readinessProbe: {
      exec: { command: ['bash', '-c', `{ ${send('ruok')}; } | grep imok`] },
      periodSeconds: 2,
      timeoutSeconds: 10,
    },
  };
  return startServers(world, { replicas, containers: [server] });
}

/** An ensemble of three, under a client that never stops writing. */
export class ZooKeeper {
  static readonly replicas = ['db-0', 'db-1', 'db-2'];
  readonly client: Client;
  readonly recovery: SlowRecovery;
  readonly #world: World;

  private constructor(world: World, client: Client) {
    this.#world = world;
    this.client = client;
    this.recovery = recoverySwitch(world, async (pod) => (await this.modeOf(pod)) !== undefined);
  }

  static async start(world: World): Promise<ZooKeeper> {
    await startZooKeepers(world, 3, ZooKeeper.replicas);
    const env = envOf({ MEMBERS: ZooKeeper.replicas.map((pod) => `${pod}.db:${CLIENT_PORT}`).join() });
    return new ZooKeeper(world, await Client.start(world, { name: 'writer', image: IMAGE, command: CLIENT, env }));
  }

  /** Undefined while it isn't serving. */
  async modeOf(pod: string): Promise<string | undefined> {
    return /^Mode: (\w+)/m.exec(await runIn(this.#world, pod, ['bash', '-c', send('srvr')]))?.[1];
  }

  /** Stops the client. */
  async expectNoWriteLost(): Promise<void> {
    const writes = await this.client.stop();
    const keysOn = async (pod: string): Promise<string[]> =>
      (await runIn(this.#world, pod, [...CLIENT, `${pod}.db:${CLIENT_PORT}`])).split('\n');
    for (const replica of ZooKeeper.replicas) await expectWritesOn(replica, writes, keysOn);
  }
}
