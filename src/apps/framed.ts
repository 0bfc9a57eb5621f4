import frame from './frame.sh?raw';
import { shellWord } from '../model/command-line.ts';

/** Reads $1 lines, and runs them only if all have arrived. The rest of the input is left for frame.sh. */
const LOADER = `sts_text='' sts_lines=$1
while [ $((sts_lines -= 1)) -ge 0 ]; do IFS= read -r sts_line || exit; sts_text="$sts_text$sts_line
"; done
eval "$sts_text"`;

interface Script {
  /** For the API server's audit log, and the shell's messages. */
  name: string;
  setup: string;
  script: string;
  isReadOnly: boolean;
}

/** Runs a script inside frame.sh. It goes on standard input, because a command goes in the URL, which proxies limit. */
export function framed({ name, setup, script, isReadOnly }: Script): { command: string[]; input: string } {
  const text = `set -- ${[setup, script, isReadOnly ? 'read-only' : ''].map(shellWord).join(' ')}\n${frame}`;
  return { command: ['sh', '-c', LOADER, name, String(text.split('\n').length)], input: `${text}\n` };
}
