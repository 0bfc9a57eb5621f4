import { setFlagsFromString } from 'node:v8';

/** For a process that draws. Each frame is short-lived garbage, for which V8 would grow its heap by some 60 MB. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--optimize-for-size');
}
