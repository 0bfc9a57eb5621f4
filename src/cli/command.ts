/** The headings that flags are listed under, in order: the most used come first. */
export const FLAG_GROUPS = {
  change: 'What to change',
  show: 'What to show',
  where: 'Where to move replicas (WHERE)',
  plan: 'Plan and confirmation',
  select: 'Selecting StatefulSets, replicas and volumes',
  allow: 'Allowing riskier steps',
  pin: 'Making the move permanent',
  output: 'Output',
  timing: 'Timing and downtime',
  database: 'Database health and replica order',
  copy: 'Copying and snapshots',
  detach: 'Running in the cluster',
  operators: 'Pausing an operator',
  mover: 'Mover pods, which copy the data',
  connection: 'Connecting to the cluster, as in kubectl',
};

export interface Flag {
  group: keyof typeof FLAG_GROUPS;
  describe: string;
  /** The value's placeholder, such as `SIZE`. A flag without one is a switch. */
  value?: string;
  alias?: string;
  repeatable?: boolean;
  choices?: string[];
  /** The kind of name that tab completion offers for the value. */
  complete?:
    | 'class'
    | 'attributes-class'
    | 'snapshot-class'
    | 'node'
    | 'zone'
    | 'namespace'
    | 'context'
    | 'volume'
    | 'replica'
    | 'check'
    | 'file';
}

export type Flags = Record<string, Flag>;

export const inGroup = (group: Flag['group'], flags: Record<string, Omit<Flag, 'group'>>): Flags =>
  Object.fromEntries(Object.entries(flags).map(([name, flag]) => [name, { ...flag, group }]));

export const withDashes = (flag: string): string => (flag.length === 1 ? `-${flag}` : `--${flag}`);

/** A parsed command line. Values are as the user typed them. */
export interface Input {
  /** The NAME argument, with any `sts/` prefix removed. */
  name?: string;
  /** The second argument of `rename`: as it was typed, and in the form of `name`. */
  newName?: { typed: string; name: string };
  has(flag: string): boolean;
  text(flag: string): string | undefined;
  texts(flag: string): string[];
  /** The command's own flags that were given. It leaves out kubectl's flags, which may hold a credential. */
  ownFlags: { flag: string; value?: string }[];
}

/** One command. Help, completion and the reference are all generated from this. */
export interface CommandSpec {
  name: string;
  /** What follows the command's name, such as `NAME --size SIZE`. */
  usage: string;
  summary: string;
  takesName: boolean;
  takesNewName?: true;
  /** Its own flags. Every command also takes `CONNECTION_FLAGS`. */
  flags: Flags;
  /** Each is what follows `kubectl sts-storage`, and what it does. */
  examples: [command: string, meaning: string][];
  /** Resolves to the exit code. Imports what it needs when called, to keep start-up fast. */
  run(input: Input): Promise<number>;
}
