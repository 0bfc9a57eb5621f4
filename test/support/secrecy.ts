import { expect } from 'vitest';
import type { FaultProxy } from './fault-proxy.ts';

/** What went through the proxy has the journal, the events and the trail. */
export function expectUntold(secret: string, output: string, proxy: FaultProxy): void {
  expect(JSON.stringify(proxy.requests)).toMatch(/configmaps[^]*events/);
  expect(output + JSON.stringify(proxy.requests)).not.toContain(secret);
}
