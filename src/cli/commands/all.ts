import type { CommandSpec } from '../command.ts';
import { ABANDON_COMMAND } from './abandon.ts';
import { APPLY_COMMAND } from './apply.ts';
import { CLEANUP_COMMAND } from './cleanup.ts';
import { EVACUATE_COMMAND } from './evacuate.ts';
import { HISTORY_COMMAND } from './history.ts';
import { MIGRATE_COMMAND } from './migrate.ts';
import { RELOCATE_COMMAND } from './relocate.ts';
import { RENAME_COMMAND } from './rename.ts';
import { RESIZE_COMMAND } from './resize.ts';
import { RESUME_COMMAND } from './resume.ts';
import { ROLLBACK_COMMAND } from './rollback.ts';
import { STATUS_COMMAND } from './status.ts';
import { STOP_COMMAND } from './stop.ts';

export const COMMANDS: CommandSpec[] = [
  STATUS_COMMAND,
  HISTORY_COMMAND,
  APPLY_COMMAND,
  RESIZE_COMMAND,
  MIGRATE_COMMAND,
  RELOCATE_COMMAND,
  EVACUATE_COMMAND,
  RENAME_COMMAND,
  STOP_COMMAND,
  RESUME_COMMAND,
  ROLLBACK_COMMAND,
  ABANDON_COMMAND,
  CLEANUP_COMMAND,
];
