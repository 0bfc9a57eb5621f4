// A sidecar reports each call that outlasts its own timeout, ten seconds by default, as a failure, and then asks again.
const UNDER_WAY =
  /code = (DeadlineExceeded|Aborted|Unavailable|Canceled)|deadline exceeded|timed? ?out|still attached/i;

/** Whether a sidecar's warning says only that the provider has not finished yet. */
export const isOnlySlow = (warning: string): boolean => UNDER_WAY.test(warning);

const MOUNTED_ELSEWHERE = /already (mounted|published|in use)|is busy|code = (FailedPrecondition|AlreadyExists)/i;

/** Whether a kubelet's warning is the driver's refusal to give this volume to one more pod, or may be. */
export function mountRefusalIn(warning: string, volume: string): 'sure' | 'likely' | undefined {
  const isOfVolume = /(MountVolume\.SetUp|MapVolume\.\w+) failed/.test(warning) && warning.includes(`"${volume}"`);
  if (!isOfVolume || isOnlySlow(warning)) return undefined;
  return MOUNTED_ELSEWHERE.test(warning) ? 'sure' : 'likely';
}
