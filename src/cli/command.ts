export interface Flag {
  describe: string;
  /** The value's placeholder, such as `SIZE`. A flag without one is a switch. */
  value?: string;
  alias?: string;
  repeatable?: boolean;
  choices?: string[];
  /** Live names for tab completion. */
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

/** A parsed command line. Values are as the user typed them. */
export interface Input {
  /** The NAME argument, with any `sts/` prefix removed. */
  name?: string;
  has(flag: string): boolean;
  text(flag: string): string | undefined;
  texts(flag: string): string[];
  /** The command's own flags that were given. kubectl's, which may hold a credential, are not among them. */
  ownFlags: { flag: string; value?: string }[];
}

/** One command. Help, completion and the reference are all made from this. */
export interface CommandSpec {
  name: string;
  /** What follows the command's name, such as `NAME --size SIZE`. */
  usage: string;
  summary: string;
  takesName: boolean;
  /** Its own flags. Every command also takes `CONNECTION_FLAGS`. */
  flags: Flags;
  /** Each is what follows `kubectl sts-storage`, and what it does. */
  examples: [command: string, meaning: string][];
  /** Resolves to the exit code. Imports what it needs when called, to keep start-up fast. */
  run(input: Input): Promise<number>;
}
