import type { CheckId } from './checks.ts';
import type { StatusFindingId } from './status-findings.ts';

export type FindingId = CheckId | StatusFindingId;

export type Severity = 'error' | 'warning' | 'info';

/** A result of a check or of `status`. `id` is stable: scripts match on it, and `--accept` takes it. */
export interface Finding {
  id: FindingId;
  severity: Severity;
  message: string;
  /** What to do about it; a command is ready to paste. Empty when there is nothing to do. */
  fix: string;
  /** `fix` already says when to add `--accept`, so the usual hint is left out. */
  explainsAccept?: true;
}

export const hasErrors = (findings: Finding[]): boolean => findings.some(({ severity }) => severity === 'error');

const withSeverity =
  (severity: Severity) =>
  (id: CheckId, message: string, fix: string): Finding => ({ id, severity, message, fix });

export const refusal = withSeverity('error');
export const warning = withSeverity('warning');
export const notice = withSeverity('info');

export const explainingAccept = (finding: Finding): Finding => ({ ...finding, explainsAccept: true });
