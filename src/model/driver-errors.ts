// A sidecar reports each call that outlasts its own timeout, ten seconds by default, as a failure, and then asks again.
const UNDER_WAY =
  /code = (DeadlineExceeded|Aborted|Unavailable|Canceled)|deadline exceeded|timed? ?out|still attached/i;

/** Whether a sidecar's warning says only that the provider has not finished yet. */
export const isOnlySlow = (warning: string): boolean => UNDER_WAY.test(warning);
