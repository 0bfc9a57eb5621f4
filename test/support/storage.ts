import { pathOf, pathTo } from '../../scripts/sandbox/api.ts';
import { FAIL } from '../../scripts/sandbox/storage/driver-error.ts';
import { until } from '../../scripts/sandbox/until.ts';
import type { VolumeAttachment, Claim, ClusterEvent, Volume } from '../../src/model/objects.ts';
import type { Scenery } from './scenery.ts';

type ClaimStatus = NonNullable<Claim['status']>;

export const grow = (world: Scenery, claim: string, storage: string): Promise<unknown> =>
  world.api.patch(world.path('persistentvolumeclaims', claim), { spec: { resources: { requests: { storage } } } });

export const claimThat = (
  world: Scenery,
  name: string,
  holds: (status: ClaimStatus) => unknown,
): Promise<ClaimStatus> =>
  until(`${name} to change`, async () => {
    const { status = {} } = await world.claim(name);
    return Boolean(holds(status)) && status;
  });

export const has =
  (type: string) =>
  (status: ClaimStatus): boolean =>
    status.conditions?.some((condition) => condition.type === type) ?? false;

export const attachmentsOf = async (world: Scenery, { metadata }: Volume): Promise<VolumeAttachment[]> =>
  (await world.api.list<VolumeAttachment>(pathOf('volumeattachments'))).filter(
    ({ spec }) => spec.source.persistentVolumeName === metadata.name,
  );

/** Waits for an event in the world's namespace, until it has come `times` times. */
export const eventOf = (world: Scenery, reason: string, message = /^/, times = 1): Promise<ClusterEvent> =>
  until(`the event ${reason}`, async () =>
    (await world.api.list<ClusterEvent>(world.path('events'))).find(
      (event) => event.reason === reason && message.test(event.message ?? '') && (event.count ?? 1) >= times,
    ),
  );

/** Has the driver answer one kind of call on a volume with `CODE: text`, or, given null, work again. */
export const failCalls = (
  world: Scenery,
  volume: Volume,
  call: keyof typeof FAIL,
  answer: string | null,
): Promise<unknown> =>
  world.api.patch(pathTo('persistentvolumes', volume), { metadata: { annotations: { [FAIL[call]]: answer } } });

export const askForClass = (world: Scenery, claim: string, name: string | null): Promise<unknown> =>
  world.api.patch(world.path('persistentvolumeclaims', claim), { spec: { volumeAttributesClassName: name } });

export const hasAttributesClasses = async (world: Scenery): Promise<boolean> =>
  Boolean(await world.api.find(pathOf('volumeattributesclasses', undefined, 'gold')));

export const findVolume = (world: Scenery, volume: Volume): Promise<Volume | undefined> =>
  world.api.find(pathTo('persistentvolumes', volume));
