// A CSI sidecar reports a failure for each call that exceeds its timeout (10 seconds by default), and then retries.
const IN_PROGRESS =
  /code = (DeadlineExceeded|Aborted|Unavailable|Canceled)|deadline exceeded|timed? ?out|still attached/i;

/** Whether a CSI sidecar's warning says only that the storage provider has not finished yet. */
export const isOnlySlow = (warning: string): boolean => IN_PROGRESS.test(warning);

const MOUNTED_ELSEWHERE = /already (mounted|published|in use)|is busy|code = (FailedPrecondition|AlreadyExists)/i;

/** Whether a kubelet's warning means that the CSI driver refuses to mount this PV in a second pod. */
export function mountRefusalIn(warning: string, volume: string): 'sure' | 'likely' | undefined {
  const isOfVolume = /(MountVolume\.SetUp|MapVolume\.\w+) failed/.test(warning) && warning.includes(`"${volume}"`);
  if (!isOfVolume || isOnlySlow(warning)) return undefined;
  return MOUNTED_ELSEWHERE.test(warning) ? 'sure' : 'likely';
}
