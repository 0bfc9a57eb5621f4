// Calls C functions of the running process: libc, and the OpenSSL that Node.js exports.

type CType = 'int32' | 'uint32' | 'int64' | 'pointer';
type ValueOf<T> = T extends 'int32' | 'uint32' ? number : bigint;
type CFunction<Arguments, Result> = (
  ...values: { [Index in keyof Arguments]: ValueOf<Arguments[Index]> } & unknown[]
) => ValueOf<Result>;

interface Ffi {
  dlopen(path: null, functions: object): { functions: Record<string, unknown> };
  getRawPointer(bytes: Uint8Array): bigint;
  toArrayBuffer(pointer: bigint, length: number, copies: false): ArrayBuffer;
}

const ffi = process.getBuiltinModule('node:ffi') as Ffi;

export const bind = <const Arguments extends CType[], Result extends CType>(
  name: string,
  parameters: Arguments,
  result: Result,
): CFunction<Arguments, Result> =>
  ffi.dlopen(null, { [name]: { arguments: parameters, return: result } }).functions[name] as CFunction<
    Arguments,
    Result
  >;

/** Valid only while something still refers to `bytes`. */
export const addressOf = (bytes: Uint8Array): bigint => ffi.getRawPointer(bytes);

export const PAGE_BYTES = 4096;

export const roundUp = (bytes: number, unit = PAGE_BYTES): number => Math.ceil(bytes / unit) * unit;

export interface Memory {
  bytes: Buffer;
  address: bigint;
}

const allocated: Buffer[] = [];

/** Memory that starts at a page, as direct I/O needs, and is never freed. */
export function allocate(length: number): Memory {
  const whole = Buffer.alloc(length + PAGE_BYTES);
  const start = (PAGE_BYTES - Number(addressOf(whole) % BigInt(PAGE_BYTES))) % PAGE_BYTES;
  allocated.push(whole);
  return { bytes: whole.subarray(start, start + length), address: addressOf(whole) + BigInt(start) };
}

const errno = new Int32Array(ffi.toArrayBuffer(bind('__errno_location', [], 'pointer')(), 4, false));

/** Throws if a libc call has just failed, unless with one of the `expected` errors, for which it returns -1. */
export function checked(result: number | bigint, expected?: number[]): number {
  if (result !== -1 && result !== -1n) return Number(result);
  const code = errno[0] ?? 0;
  if (expected?.includes(code)) return -1;
  throw Object.assign(new Error(`errno ${code}`), { errno: -code });
}
