import { pathOf } from '../../scripts/sandbox/api.ts';
import type { VolumeAttachment } from '../../src/model/objects.ts';
import type { World } from './world.ts';

/** The UID of each attachment of this world's volumes that isn't being detached, by volume. */
export async function attachmentsOf(world: World): Promise<Record<string, string | undefined>> {
  const ours = (await world.volumes()).map(({ metadata }) => metadata.name);
  const all = await world.api.list<VolumeAttachment>(pathOf('volumeattachments'));
  return Object.fromEntries(
    all
      .filter(
        ({ metadata, spec }) => ours.includes(spec.source.persistentVolumeName ?? '') && !metadata.deletionTimestamp,
      )
      .map(({ metadata, spec }) => [spec.source.persistentVolumeName, metadata.uid]),
  );
}

/** The requests in the log of `-v 1`, with when each was sent and answered. */
export const requestsIn = (log: string): { method?: string; url: string; from: number; to: number }[] =>
  [...log.matchAll(/^(\S+Z) ([A-Z]+) (\S+) .* in (\d+) ms/gm)].map(([, at = '', method, url = '', took]) => ({
    method,
    url,
    from: Date.parse(at),
    to: Date.parse(at) + Number(took),
  }));

/** From the log of `-v 1`: the longest run of requests that each began after the last ended, from eviction to release. */
export function requestsInSequence(log: string): number {
  const requests = requestsIn(log)
    .filter(({ url }) => !/\/leases|\/events|\.trail\.|watch=|dryRun/.test(url))
    .toSorted((a, b) => a.from - b.from);
  const first = requests.findIndex(({ url }) => url.includes('/eviction'));
  const pod = requests[first]?.url.split('/eviction')[0];
  const last = requests.findIndex(
    ({ method, url }, index) => index > first && method === 'PATCH' && url.split('?')[0] === pod,
  );
  if (first < 0 || last < 0) throw new Error(`The log has no outage:\n${log}`);
  let [length, reached] = [0, 0];
  for (const { from, to } of requests.slice(first, last + 1).toSorted((a, b) => a.to - b.to)) {
    if (from >= reached - 2) [length, reached] = [length + 1, to];
  }
  return length;
}
