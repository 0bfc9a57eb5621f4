import { WRITABLE_MODES } from '../../model/goal.ts';
import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  ALLOW_RESTART_FLAGS,
  CONSENT_FLAGS,
  FLEET_FLAGS,
  ORDER_FLAGS,
  PACE_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  VOLUME_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const migrate: CommandSpec = {
  name: 'migrate',
  usage: 'NAME (--to-class CLASS | --to-attributes-class CLASS) [--access-mode MODE] [--size SIZE] [WHERE]',
  summary: 'Move the data to another storage class, one replica at a time',
  takesName: true,
  flags: {
    'to-class': { value: 'CLASS', complete: 'class', describe: 'Copy the data to volumes of this StorageClass' },
    'to-attributes-class': {
      value: 'CLASS',
      complete: 'attributes-class',
      describe: 'Change the disks in place through this VolumeAttributesClass: no copy, no restart',
    },
    'access-mode': {
      value: 'MODE',
      choices: WRITABLE_MODES,
      describe: 'Give the new volumes and the template this access mode; alone, it copies within the class',
    },
    size: { value: 'SIZE', describe: 'Also change the size, as resize does' },
    ...VOLUME_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...ALLOW_RESTART_FLAGS,
    ...FLEET_FLAGS,
    ...CONSENT_FLAGS,
    ...ORDER_FLAGS,
    ...PACE_FLAGS,
  },
  examples: [
    ['migrate db --to-class fast', 'Copy every replica to the class fast while it serves, then restart it'],
    ['migrate db --to-class fast --app etcd', 'The same, with one switchover, and only while the database is healthy'],
    ['migrate db --to-class fast --size 500Gi --to-zone zone-b', 'Class, size and zone in one restart'],
    ['migrate db --to-class fast --access-mode ReadWriteOnce', 'From a file share to disks'],
    ['migrate db --to-class fast --strategy snapshot', "Let the provider's snapshots move the data"],
    ['migrate db --replica 1 --strategy rebuild', 'Start a replica empty, once its local disk has gone with its node'],
    ['migrate db --to-class fast --prepare', 'Copy ahead today; resume cuts over in the change window'],
    [
      'migrate db --to-class fast --detach --start-at 22:00 --deadline 23:30',
      'Copy now and cut over tonight, with nobody there',
    ],
    ['migrate -l tier=db -A --to-attributes-class gp3', "Change many StatefulSets' disks in place"],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('migrate', input),
};
