/** Rounds down, so that it is full only when the work is. */
export function bar(fraction: number, width: number): string {
  const filled = Math.floor(Math.min(1, Math.max(0, fraction || 0)) * width);
  return '█'.repeat(filled) + '░'.repeat(width - filled);
}
