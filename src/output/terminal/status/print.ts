import { documentOf, type StatusReport } from '../../../status/report.ts';
import type { Layout } from '../../format/status/cells.ts';
import { statusLines } from '../../format/status/screen.ts';
import { columnsOf, printLines } from '../terminal.ts';

export type StatusFormat = Layout['detail'] | 'json' | 'yaml';

export async function printReport(report: StatusReport, format: StatusFormat): Promise<void> {
  if (format === 'json' || format === 'yaml') {
    const { printDocument } = await import('../document.ts');
    printDocument(format, 'Status', documentOf(report));
  } else {
    printLines(process.stdout, statusLines(report, { width: columnsOf(process.stdout), detail: format }));
  }
}
