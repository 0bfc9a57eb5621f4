/** The tests that ran, by their full titles. */
export interface Outcomes {
  passed: string[];
  failed: { title: string; message: string }[];
}

export interface Verdict {
  /** `unproven`: the runs say nothing about the mutant. */
  result: 'caught' | 'survived' | 'unproven';
  reason: string;
}

const gist = (message: string): string =>
  message
    .replace(/\n +at [^]*/, '')
    .replace(/\s+/g, ' ')
    .slice(0, 200);

/** Caught means that one and the same test passes without the mutant and fails with it. */
export function judge(without: Outcomes, mutated: Outcomes): Verdict {
  const [broken] = without.failed;
  if (broken) return { result: 'unproven', reason: `"${broken.title}" fails without it: ${gist(broken.message)}` };
  if (without.passed.length === 0) return { result: 'unproven', reason: 'no test ran without it' };
  const failure = mutated.failed.find(({ title }) => without.passed.includes(title));
  if (failure) {
    const result = failure.message.includes('The program did not build') ? 'unproven' : 'caught';
    return { result, reason: gist(failure.message) };
  }
  const missing = without.passed.find((title) => !mutated.passed.includes(title));
  if (missing) return { result: 'unproven', reason: `"${missing}" did not run with it` };
  return { result: 'survived', reason: `"${without.passed.join('", "')}" passed with it` };
}
