/** The environment variable that holds the agent's code, and the one that holds its `AgentConfig` as JSON. */
export const [CODE_VARIABLE, CONFIG_VARIABLE] = ['AGENT', 'AGENT_CONFIG'];

/** The oldest Node.js that the agent is tested with. It needs `node:ffi`. */
export const OLDEST_NODE = '26.15';

/** What the plugin tells the agent in a mover pod. */
export interface AgentConfig {
  /** `label-check` is the init container that looks for SELinux, and `tracker` the sidecar that traces writes. */
  role: 'inspector' | 'source' | 'receiver' | 'probe' | 'wiper' | 'label-check' | 'tracker';
  /** `tracing` has the tracefs instances. `tracker` is the tracker's socket, if the pod has one. */
  paths: Record<'source' | 'target' | 'scratch' | 'signal' | 'key' | 'result' | 'tracing', string> & {
    tracker?: string;
  };
  port: number;
  /** The IP of the pod that has the new volume. Without it, this pod mounts that volume itself. */
  receiver?: string;
  isBlock: boolean;
  isCold: boolean;
  blockBytes: number;
  /** The new volume's size, if it is smaller than the old one. */
  shrinksTo?: number;
  bytesPerSecond?: number;
  /** What the user has agreed to lose. */
  accepts: Record<'root' | 'owners' | 'attributes', boolean>;
}

/** The small young generation keeps each thread's memory low. The agent itself starts a collection after large messages. */
export const AGENT_COMMAND = [
  ...['node', '--max-semi-space-size=2', '--expose-gc', '--no-warnings'],
  ...['--eval', `eval(process.env.${CODE_VARIABLE})`],
];

/** What a mover that runs as root needs to write any file. The baseline Pod Security level allows them all. */
export const WRITING_CAPABILITIES = ['CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'MKNOD', 'SETFCAP'];
