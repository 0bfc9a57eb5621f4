import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { append, intersect, pack, select, subtract, widen } from '../../../src/mover/agent/system/ranges.ts';

const LENGTH = 24;
const flags = fc.array(fc.boolean(), { minLength: LENGTH, maxLength: LENGTH });

function rangesOf(isSet: boolean[]) {
  const ranges = [];
  isSet.forEach((each, at) => each && append(ranges, at, at + 1));
  return ranges;
}

test('range operations agree with the same operations on single bytes', async () => {
  const property = fc.property(flags, flags, (left, right) => {
    const [a, b] = [rangesOf(left), rangesOf(right)];
    expect(subtract(a, b)).toEqual(rangesOf(left.map((each, at) => each && !right[at])));
    expect(intersect(a, b)).toEqual(rangesOf(left.map((each, at) => each && right[at])));
    expect(select(a, 1, (at) => right[at])).toEqual(intersect(a, b));
    expect(widen(a, 5, LENGTH)).toEqual(
      rangesOf(
        left.map((_, at) =>
          left
            .slice(at - (at % 5))
            .slice(0, 5)
            .includes(true),
        ),
      ),
    );
    expect([...pack(Buffer.from(left.map((_, at) => at)), a)]).toEqual(left.flatMap((each, at) => (each ? at : [])));
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});
