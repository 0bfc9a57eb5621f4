import type { AcceptableId } from '../../../model/checks.ts';
import type { Settings } from '../../../model/goal.ts';
import type { Upgrade } from './helm/advice.ts';

export const accepts = (settings: Pick<Settings, 'accept'>, id: AcceptableId): boolean => settings.accept.includes(id);

/** Something for the user to do, with a command ready to paste where there is one. */
export interface NextStep {
  why: string;
  command?: string;
  /** For a Helm release: the data behind this step, so that several steps for one release can be merged. */
  upgrade?: Upgrade;
}
