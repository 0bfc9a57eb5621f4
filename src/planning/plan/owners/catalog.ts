import { catalogOf } from '../../../model/finding.ts';
import type { Upgrade } from './helm/advice.ts';

const CHECKS = {
  'owner-active': ['accept', 'An operator would undo the change, and is not paused.'],
  'owner-updated': ['accept', "We can't tell whether the operator's resource has the change. Accepting says it has."],
  'owner-immutable': ['accept', "The operator's resource can't take the change."],
  'owner-needed': ['accept', "The pods need their operator to start or fail over. Accepting says that they don't."],
  'owner-pause': ['never', "The operator can't be paused as asked."],
  'owner-paused': ['accept', 'How long the operator stays paused, and what that costs.'],
  'owner-pause-undone': ['accept', 'Argo CD or Flux may undo the pause.'],
  'owner-unconfirmed': ['never', 'An operator was unpaused, and not seen to look at its resource.'],
  'owner-watching': ['accept', 'An operator runs while volumes are replaced under it.'],
  'gitops-self-heal': ['accept', 'Argo CD or Flux would put the old StatefulSet back.'],
  'gitops-unverified': ['accept', "We can't tell whether Argo CD or Flux would put the old StatefulSet back."],
  'gitops-sync': ['accept', 'A sync by Argo CD or Flux during the run would apply the old StatefulSet.'],
  'source-outdated': ['accept', 'The Helm values or the manifest must be changed before the next deploy.'],
  'template-rejected': ['never', 'The API server would refuse to delete the StatefulSet, or to create the new one.'],
  'template-altered': ['accept', 'A webhook or policy would alter the new StatefulSet.'],
  'template-unverified': ['accept', "A dry run can't show whether a webhook would alter the new StatefulSet."],
  'template-finalizers': ['accept', "The StatefulSet's finalizers move to the new one without running."],
} as const;

export type OwnerCheckId = keyof typeof CHECKS;

export const { checks: OWNER_CHECKS, refusal, warning, notice } = catalogOf(CHECKS);

export const accepts = (settings: { accept: string[] }, id: OwnerCheckId): boolean => settings.accept.includes(id);

/** Something for the user to do, with a command ready to paste where there is one. */
export interface NextStep {
  why: string;
  command?: string;
  /** For a Helm release: what the step was made from, so that those of one release can be joined. */
  upgrade?: Upgrade;
}
