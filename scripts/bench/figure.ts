/** One result of a benchmark. Times are compared within one run, so most figures are ratios. */
export interface Figure {
  measure: string;
  value: number;
  unit: '×' | 's' | 'MB' | '';
  /** The measurements that it was calculated from, such as `0.6 s ÷ 25 s`. */
  from: string;
}

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

export async function secondsOf(work: () => unknown): Promise<number> {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

export function ratio(measure: string, ours: number, baseline: number): Figure {
  return {
    measure,
    value: ours / baseline,
    unit: '×',
    from: `${ours.toFixed(2)} s ÷ ${baseline.toFixed(2)} s`,
  };
}
