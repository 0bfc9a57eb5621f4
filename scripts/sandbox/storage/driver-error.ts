import type { Volume } from '../../../src/model/objects.ts';

/** Annotations on a volume. While one is there, the driver answers that call with its value, `CODE: text`. */
export const FAIL = {
  growth: 'sandbox.test/fail-growth',
  modification: 'sandbox.test/fail-modification',
  snapshot: 'sandbox.test/fail-snapshot',
  deletion: 'sandbox.test/fail-deletion',
};

/** The same on a StorageClass, for the call that makes a disk. */
export const FAIL_CREATION = 'sandbox.test/fail-creation';

const MAY_BE_UNDER_WAY = ['Canceled', 'DeadlineExceeded', 'Unavailable', 'ResourceExhausted', 'Aborted'];

/** An answer of the driver, spelled as gRPC does. */
export class DriverError extends Error {
  readonly code: string;
  readonly text: string;

  constructor(code: string, text: string) {
    super(`rpc error: code = ${code} desc = ${text}`);
    this.code = code;
    this.text = text;
  }

  /** From `CODE: text`. */
  static parse(answer: string): DriverError {
    const [, code = 'Unknown', text = answer] = /^(\w+): (.*)$/s.exec(answer) ?? [];
    return new DriverError(code, text);
  }

  /** Whether the resizer assumes that the call had no effect, and will have none. */
  get isFinal(): boolean {
    return !MAY_BE_UNDER_WAY.includes(this.code);
  }
}

export function failureOf({ metadata }: Volume, call: keyof typeof FAIL): DriverError | undefined {
  const answer = metadata.annotations?.[FAIL[call]];
  return answer === undefined ? undefined : DriverError.parse(answer);
}
