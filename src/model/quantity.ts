const BINARY = ['', 'Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const DECIMAL = ['', 'k', 'M', 'G', 'T', 'P', 'E'];
const FRACTIONAL: Record<string, number> = { m: -3, u: -6, n: -9 };
const QUANTITY = /^\+?(?=\.?\d)(\d*)(?:\.(\d*))?(?:([KMGTPE]i|[kMGTPEmun])|[eE]([+-]?\d{1,2}))?$/;

/** The exact value times 10^shift, rounded up as Kubernetes does. */
function scaled(quantity: string | number, shift: number): bigint | undefined {
  const match = QUANTITY.exec(String(quantity));
  if (!match) return undefined;
  const [, whole = '', fraction = '', suffix = '', exponent = '0'] = match;
  const digits = BigInt(whole + fraction) * 1024n ** BigInt(Math.max(0, BINARY.indexOf(suffix)));
  const power =
    shift + Number(exponent) - fraction.length + (FRACTIONAL[suffix] ?? 3 * Math.max(0, DECIMAL.indexOf(suffix)));
  if (power >= 0) return digits * 10n ** BigInt(power);
  const divisor = 10n ** BigInt(-power);
  return (digits + divisor - 1n) / divisor;
}

export const parseQuantity = (quantity: string): bigint | undefined => scaled(quantity, 0);

/** For quantities that the API server has validated. Absent counts as zero. */
export const bytesOf = (quantity: string | number | undefined): bigint => scaled(quantity ?? 0, 0) ?? 0n;
export const millisOf = (quantity: string | number | undefined): bigint => scaled(quantity ?? 0, 3) ?? 0n;

const isLong = (quantity: string): boolean => quantity.replace(/\D/g, '').length > 5;

/** Such as `0.2Gi`, which is 214748365 bytes once it is rounded up. */
function withFraction(bytes: bigint): string | undefined {
  return [...BINARY.slice(1), ...DECIMAL.slice(1)]
    .map((suffix) => `${Number((Number(bytes) / Number(bytesOf(`1${suffix}`))).toFixed(3))}${suffix}`)
    .filter((quantity) => !isLong(quantity) && parseQuantity(quantity) === bytes)
    .sort((a, b) => a.length - b.length)[0];
}

/** The shortest exact quantity: a whole number of some unit, unless only a fraction is short. */
export function toQuantity(bytes: bigint): string {
  if (bytes === 0n) return '0';
  const spell = (base: bigint, suffixes: string[]): string => {
    const power = suffixes.findLastIndex((_, index) => bytes % base ** BigInt(index) === 0n);
    return `${bytes / base ** BigInt(power)}${suffixes[power]}`;
  };
  const [binary, decimal] = [spell(1024n, BINARY), spell(1000n, DECIMAL)];
  const whole = decimal.length < binary.length - 1 ? decimal : binary;
  return isLong(whole) ? (withFraction(bytes) ?? whole) : whole;
}

/** A size as a person would write it, such as `0.2Gi`; or `~1.18Gi` where no exact spelling is short. Not for commands. */
export function formatSize(size: string | bigint): string {
  if (typeof size === 'string' && !isLong(size) && /[A-Zk]/.test(size)) return size;
  const bytes = typeof size === 'string' ? bytesOf(size) : size;
  const exact = toQuantity(bytes);
  if (!isLong(exact)) return exact;
  const power = Math.min(BINARY.length - 1, Math.floor(Math.log2(Number(bytes)) / 10));
  return `~${Number((Number(bytes) / 1024 ** power).toFixed(2))}${BINARY[power]}`;
}

/** A measured amount, rounded for people: `41.2 GiB`. */
export function formatBytes(amount: number | bigint): string {
  const bytes = Number(amount);
  const power = Math.min(BINARY.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const value = bytes / 1024 ** power;
  return `${value.toFixed(power === 0 || value >= 100 ? 0 : 1)} ${BINARY[power]}B`;
}

// A cache: in a large cluster, the same few quantities occur many thousands of times.
const parsed = { cpu: new Map<string, number>(), other: new Map<string, number>() };

/** CPU is in thousandths; every other resource is in whole units. */
export function amountOf(resource: string, quantity: string | undefined = '0'): number {
  const known = resource === 'cpu' ? parsed.cpu : parsed.other;
  let amount = known.get(quantity);
  if (amount === undefined) {
    amount = Number(resource === 'cpu' ? millisOf(quantity) : bytesOf(quantity));
    known.set(quantity, amount);
  }
  return amount;
}

export function formatAmount(resource: string, amount: number): string {
  if (resource !== 'cpu') return toQuantity(BigInt(amount));
  return amount % 1000 === 0 ? String(amount / 1000) : `${amount}m`;
}

/** How much of a copy's data its final pass read. A journal of an earlier release doesn't say. */
export const finalPassText = (verifiedBytes: number, readBytes: number | undefined): string =>
  readBytes === undefined
    ? `${formatBytes(verifiedBytes)} verified`
    : `read ${formatBytes(readBytes)} of ${formatBytes(verifiedBytes)}`;
