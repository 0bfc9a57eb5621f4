import { distance } from 'fastest-levenshtein';
import { listOf } from './wording.ts';

/** Up to three known names that contain `given`, or that differ from it only by a typo. The closest comes first. */
export function nearMatches(given: string, known: string[]): string[] {
  const wanted = given.toLowerCase();
  // Two edits turn a short word into a different word, such as rename into resume.
  const limit = wanted.length < 10 ? 1 : 2;
  const letters = (word: string): string => [...word].sort().join('');
  return [...new Set(known)]
    .map((name) => ({ name, edits: distance(wanted, name.toLowerCase()) }))
    .filter(
      ({ name, edits }) =>
        edits <= limit ||
        (edits === 2 && letters(name) === letters(wanted)) ||
        (wanted.length > 2 && name.toLowerCase().includes(wanted)),
    )
    .sort((a, b) => a.edits - b.edits || a.name.localeCompare(b.name))
    .slice(0, 3)
    .map(({ name }) => name);
}

/** "Did you mean fast?" or, if nothing is close, the list of valid names. */
export function suggest(given: string, known: string[], plural: string): string {
  const near = nearMatches(given, known);
  if (near.length > 0) return `Did you mean ${near.join(' or ')}?`;
  return known.length === 0 ? `There are no ${plural}.` : `The ${plural} are: ${listOf(known.toSorted())}.`;
}
