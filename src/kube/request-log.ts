import type { OutgoingHttpHeaders } from 'node:http';

const HEADERS_FROM_LEVEL = 7;

/**
 * Logs requests and the API server's warnings. Bodies are never logged, because a Secret's would reveal a credential.
 */
export class RequestLog {
  private readonly verbosity: number;
  private readonly report: (line: string) => void;
  private readonly warned = new Set<string>();

  constructor(verbosity: number, report: (line: string) => void) {
    this.verbosity = verbosity;
    this.report = report;
  }

  /** Removes control characters, so that text from the server can't move the cursor or fake a new line. */
  say(line: string): void {
    this.report(line.replace(/\p{Cc}+/gu, ' '));
  }

  /** Returns the function to call with the request's outcome. */
  started(method: string, url: string, headers: OutgoingHttpHeaders): (outcome: string) => void {
    if (this.verbosity === 0) return () => {};
    const began = Date.now();
    return (outcome) => {
      this.say(`${new Date(began).toISOString()} ${method} ${url} ${outcome} in ${Date.now() - began} ms`);
      if (this.verbosity < HEADERS_FROM_LEVEL) return;
      for (const [name, value] of Object.entries(headers)) {
        if (String(value)) this.say(`    ${name}: ${name === 'authorization' ? '<hidden>' : value}`);
      }
    };
  }

  /** Each header holds one or more of `299 - "text"`. */
  warnings(headers: string[]): void {
    for (const [, quoted = ''] of headers.join().matchAll(/299 \S+ "((?:[^"\\]|\\.)*)"/g)) {
      const warning = Buffer.from(quoted.replace(/\\(.)/g, '$1'), 'latin1').toString();
      if (!this.warned.has(warning)) this.say(`Warning: ${warning}`);
      this.warned.add(warning);
    }
  }
}
