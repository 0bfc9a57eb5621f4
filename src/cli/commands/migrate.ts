import { WRITABLE_MODES } from '../../model/goal.ts';
import type { CommandSpec } from '../command.ts';
import {
  ALLOW_COPY_FLAGS,
  ALLOW_RESTART_FLAGS,
  FLEET_FLAGS,
  ORDER_FLAGS,
  PLAN_FLAGS,
  REPLICA_FLAGS,
  SNAPSHOT_FLAGS,
  TURN_FLAGS,
  VOLUME_FLAGS,
  WHERE_FLAGS,
} from '../flags.ts';

export const MIGRATE_COMMAND: CommandSpec = {
  name: 'migrate',
  usage: 'NAME (--to-class CLASS | --to-attributes-class CLASS) [--access-mode MODE] [--size SIZE] [WHERE]',
  summary: 'Move the data to another StorageClass, one replica at a time',
  takesName: true,
  flags: {
    'to-class': {
      group: 'change',
      value: 'CLASS',
      complete: 'class',
      describe: 'Copy the data to new volumes of this StorageClass',
    },
    'to-attributes-class': {
      group: 'change',
      value: 'CLASS',
      complete: 'attributes-class',
      describe: 'Apply this VolumeAttributesClass to the current volumes, with no copy and no restart',
    },
    'access-mode': {
      group: 'change',
      value: 'MODE',
      choices: WRITABLE_MODES,
      describe:
        'Access mode for the new PVCs and the volumeClaimTemplate. Without --to-class, the data is copied within the same StorageClass',
    },
    size: {
      group: 'change',
      value: 'SIZE',
      repeatable: true,
      describe: 'Size of the new volumes, such as 20Gi. Write VOLUME=SIZE to give each volume its own',
    },
    'from-class': {
      group: 'select',
      value: 'CLASS',
      complete: 'class',
      describe: 'Change every volume of this StorageClass, whatever its name',
    },
    ...VOLUME_FLAGS,
    ...SNAPSHOT_FLAGS,
    ...REPLICA_FLAGS,
    ...WHERE_FLAGS,
    ...ALLOW_COPY_FLAGS,
    ...ALLOW_RESTART_FLAGS,
    ...FLEET_FLAGS,
    ...PLAN_FLAGS,
    ...ORDER_FLAGS,
    ...TURN_FLAGS,
  },
  examples: [
    ['migrate db --to-class fast', 'Copy each replica to the StorageClass fast while it runs, then restart it'],
    ['migrate -A --from-class gp2 --to-class gp3', 'Move every volume of every StatefulSet off one StorageClass'],
    ['migrate db --to-class fast --app etcd', "The same, with etcd's health checks for an image that isn't recognised"],
    [
      'migrate db --to-class fast --size 500Gi --to-zone zone-b',
      'Change the StorageClass, size and zone with one restart per replica',
    ],
    [
      'migrate db --to-class fast --access-mode ReadWriteOnce',
      'Move from a shared filesystem to ReadWriteOnce volumes',
    ],
    ['migrate db --to-class fast --strategy snapshot', 'Move the data with VolumeSnapshots instead of copying it'],
    [
      'migrate db --replica 1 --strategy rebuild',
      'Give a replica empty volumes, because its data is corrupt or was lost with its node',
    ],
    ['migrate db --to-class fast --prepare', 'Copy the data now, and switch to the new volumes later with resume'],
    [
      'migrate db --to-class fast --detach --start-at 22:00 --deadline 23:30',
      'Copy now, and let a Job switch to the new volumes tonight',
    ],
    [
      'migrate -l tier=db -A --to-attributes-class gp3',
      'Apply a VolumeAttributesClass to the volumes of many StatefulSets',
    ],
  ],
  run: async (input) => (await import('../proposals.ts')).runChange('migrate', input),
};
