import type { MoverFailure } from '../../spec/report.ts';

/** Both ends prove that they have the Secret's key. Neither has a certificate. */
export const TLS_OPTIONS = { minVersion: 'TLSv1.3', ciphers: 'TLS_AES_128_GCM_SHA256' } as const;

export const KEEP_ALIVE_MS = 10_000;

export type Answer = { value: unknown } | { failure: MoverFailure };
