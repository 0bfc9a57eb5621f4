import { createHash } from 'node:crypto';
import { entry } from './ledger-app.ts';

/** The output of one run of the ledger application. */
export interface LedgerRun {
  pod: string;
  /** `deployment/NAME`. Its pods have new names each time, and write one ledger, one after the other. */
  deployment?: string;
  log: string;
}

export interface Ledger {
  pod: string;
  volume: string;
  /** Every entry that the replica has acknowledged, over all of its runs. */
  entries: string[];
  /** The id of the run that wrote last. */
  run: string;
}

const md5 = (entries: string[]): string => createHash('md5').update(entries.join('')).digest('hex');

/** Replays the logs, oldest first: each run must find exactly what the runs before it acknowledged. */
export function auditLedgers(runs: LedgerRun[]): { ledgers: Ledger[]; losses: string[] } {
  const ledgers = new Map<string, Ledger>();
  const losses: string[] = [];
  for (const { pod: name, deployment: pod = name, log } of runs) {
    for (const [, word, volume = '', number, run = '', sum] of log.matchAll(
      /^(found|ack) (\S+) (\d+)(?: (\w+) (\w+) +-)?\n/gm,
    )) {
      const ledger = ledgers.get(`${pod} ${volume}`) ?? { pod, volume, entries: [], run };
      ledgers.set(`${pod} ${volume}`, ledger);
      const [count, acknowledged] = [Number(number), ledger.entries.length];
      // A run that was killed may have written one entry more than it acknowledged.
      if (word === 'ack' || count === acknowledged + 1) ledger.entries.push(entry(count, ledger.run));
      if (word === 'ack') continue;
      if (md5(ledger.entries) !== sum) {
        const found = count < acknowledged ? `only ${count}` : `${count} entries that differ from those`;
        losses.push(`${pod} had acknowledged ${acknowledged} writes to ${volume}, and then started on ${found}`);
        ledger.entries = ledger.entries.slice(0, count);
      }
      ledger.run = run;
    }
  }
  return { ledgers: [...ledgers.values()], losses };
}
