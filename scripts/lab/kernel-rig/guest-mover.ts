import { once } from 'node:events';
import fs from 'node:fs';
import path from 'node:path';
import { shellWord } from '../../../src/model/command-line.ts';
import {
  AGENT_COMMAND,
  CODE_VARIABLE,
  CONFIG_VARIABLE,
  type AgentConfig,
} from '../../../src/mover/spec/agent-config.ts';
import { AGENT, configFor } from '../../bench/copy-rig.ts';
import { ReportLog, type TimedReport } from '../../bench/report-log.ts';
import type { Guest } from './guest.ts';

export const INSTANCES = '/sys/kernel/tracing/instances';

/** A source mover and its tracker in the guest, copying /source to /target, or one device to another. */
export class GuestMover {
  source?: ReportLog;
  readonly #guest: Guest;
  readonly #paths: Partial<AgentConfig['paths']>;
  #requests = 0;
  #link: Partial<AgentConfig> = {};

  constructor(guest: Guest, paths: Partial<AgentConfig['paths']> = {}) {
    this.#guest = guest;
    this.#paths = { result: '/mover/result', tracing: INSTANCES, tracker: '/mover/socket', ...paths };
    fs.writeFileSync(path.join(guest.share, 'agent.js'), AGENT);
  }

  /** As in a pod, the tracker has no capability. Its pid is in /mover/ROLE.pid. */
  run(role: 'source' | 'tracker' | 'receiver'): ReportLog {
    const usual = configFor(role, { ...this.#link, isBlock: this.#paths.source !== undefined });
    const config = shellWord(JSON.stringify({ ...usual, paths: { ...usual.paths, ...this.#paths } }));
    const confinement = role === 'tracker' ? 'setpriv --bounding-set=-all --inh-caps=-all' : '';
    const output = this.#guest.start(`echo $$ >/mover/${role}.pid
      export ${CODE_VARIABLE}="$(cat /share/agent.js)" ${CONFIG_VARIABLE}=${config}
      exec ${confinement} ${AGENT_COMMAND.map(shellWord).join(' ')}`);
    return new ReportLog([output], once(output, 'close'));
  }

  /** Makes the source write through a receiver, as it does between nodes. */
  async startReceiver(): Promise<void> {
    await this.#guest.sh('echo key >/mover/key');
    this.#link = { port: 2222 };
    await this.run('receiver').reported(({ phase }) => phase === 'listening');
    this.#link.receiver = '127.0.0.1';
  }

  /** Ends the source and its tracker. The next `catchUp` starts new ones. */
  async deleteSourcePod(): Promise<void> {
    await this.#end('/mover/source.pid /mover/tracker.pid');
    this.source = undefined;
  }

  #signal(request: string): Promise<unknown> {
    return this.#guest.sh(`echo ${request} >/mover/next; mv /mover/next /mover/signal`);
  }

  /** The first call starts the mover. */
  async catchUp(): Promise<TimedReport> {
    const token = `request-${++this.#requests}`;
    await this.#signal(`catch-up ${token}`);
    if (!this.source && this.#paths.tracker) await this.run('tracker').reported(({ phase }) => phase === 'listening');
    this.source ??= this.run('source');
    return this.source.reported(({ answered }) => answered === token);
  }

  async finish(): Promise<TimedReport> {
    await this.#signal('final the-hold changed');
    return (this.source as ReportLog).reported(({ phase }) => phase === 'done');
  }

  /** As the kubelet would. */
  #end(pidFiles: string): Promise<unknown> {
    return this.#guest.sh(`for file in ${pidFiles}; do
        pid=$(cat $file) || continue
        kill -CONT $pid && kill $pid || :
        while [ -e /proc/$pid/exe ]; do sleep 0.1; done
      done`);
  }

  async stop(): Promise<void> {
    await this.#end('/mover/*.pid');
    await this.#guest.sh('rm -rf /mover/* /scratch/*');
  }
}
