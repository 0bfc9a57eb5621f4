import type { RunResult } from '../model/outcome.ts';
import { Problem } from '../model/problem.ts';
import type { Output } from '../output/terminal/output.ts';
import type { PlannedChange } from '../planning/submission.ts';
import type { Input } from './command.ts';

const notConfirmed = (message: string, fix?: string): Problem =>
  new Problem('usage', message, { id: 'not-confirmed', fix });

interface Subject {
  jobs: PlannedChange[];
  scope: RunResult['scope'];
}

/** For a fleet the user types the count, so a saved --confirm fails if the selector matches more than it used to. */
function wordToType({ jobs, scope }: Subject): string | undefined {
  const destructive = jobs.filter((job) => job.destructive);
  if (destructive.length === 0) return undefined;
  return scope === 'many' ? `${destructive.length}-statefulsets` : destructive[0]?.result.name;
}

/** Throws unless the user agrees to the plan that has just been shown. */
export async function requireConsent(
  input: Input,
  output: Output,
  subject: Subject,
  signal: AbortSignal,
): Promise<void> {
  const word = wordToType(subject);
  const given = input.text('confirm');
  if (word !== undefined && given !== undefined && given !== word) {
    throw notConfirmed(
      `--confirm ${given} doesn't match this plan. Nothing was changed.`,
      `To confirm it, use --confirm ${word}.`,
    );
  }
  const mustType = word !== undefined && given === undefined;
  if (!mustType && input.has('yes')) return;
  if (!output.interactive) {
    const flags = [!input.has('yes') && '--yes', mustType && `--confirm ${word}`].filter(Boolean).join(' ');
    throw notConfirmed(
      'There is no terminal, so the plan could not be confirmed. Nothing was changed.',
      `To agree to this plan, add ${flags}.`,
    );
  }
  const agreed = mustType
    ? (await output.askText(`Type ${word} to go on:`, signal)).trim() === word
    : await output.confirm('Go on?', signal);
  signal.throwIfAborted();
  if (!agreed) throw notConfirmed(`${mustType ? `That isn't ${word}` : 'Declined'}. Nothing was changed.`);
}
