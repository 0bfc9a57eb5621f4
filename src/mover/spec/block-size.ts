/** A digest takes 16 bytes of scratch space, so these are the smallest blocks whose digests fit in 128 MiB. */
export const blockBytesFor = (volumeBytes: number): number =>
  2 ** Math.min(21, Math.max(15, Math.ceil(Math.log2(volumeBytes)) - 23));
