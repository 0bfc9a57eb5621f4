import type { CommandSpec } from '../command.ts';
import { abandon } from './abandon.ts';
import { cleanup } from './cleanup.ts';
import { evacuate } from './evacuate.ts';
import { history } from './history.ts';
import { migrate } from './migrate.ts';
import { relocate } from './relocate.ts';
import { resize } from './resize.ts';
import { resume } from './resume.ts';
import { rollback } from './rollback.ts';
import { status } from './status.ts';
import { stop } from './stop.ts';

export const COMMANDS: CommandSpec[] = [
  status,
  history,
  resize,
  migrate,
  relocate,
  evacuate,
  stop,
  resume,
  rollback,
  abandon,
  cleanup,
];
