import type { Mutant } from './list.ts';

export function mutate(source: string, { file, find, replace }: Mutant): string {
  const mutated = typeof find === 'string' ? source.replaceAll(find, () => replace) : source.replace(find, replace);
  if (mutated === source) throw new Error(`${file} no longer contains ${find}. Aim the mutant again.`);
  return mutated;
}
