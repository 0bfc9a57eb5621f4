import type { Finding, Severity } from '../model/finding.ts';
import type { StatusFindingId } from '../model/status-findings.ts';

/** `fix` is a sentence and then commands, a line each. A name with a line break in it can't add a line. */
export const finding = (id: StatusFindingId, severity: Severity, message: string, ...fix: string[]): Finding => ({
  id,
  severity,
  message,
  fix: fix.map((line) => line.replaceAll('\n', ' ')).join('\n'),
});
