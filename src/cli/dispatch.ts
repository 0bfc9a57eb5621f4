import { EXIT } from '../model/problem.ts';
import { COMMANDS } from './commands/all.ts';

/** Finds `-o` without the parser, so that a script gets even a parse error as JSON or YAML. */
function formatIn(args: string[]): 'text' | 'json' | 'yaml' {
  const asked = /(?:^|\0)(?:-o|--output)[=\0]?(json|yaml)(?:\0|$)/.exec(args.join('\0'))?.[1];
  return asked === 'json' || asked === 'yaml' ? asked : 'text';
}

/** Runs a command line, and resolves to the exit code. */
export async function dispatch(args: string[]): Promise<number> {
  if (args[0] === '__complete') {
    process.stdout.write(await (await import('./completion.ts')).complete(args.slice(1), COMMANDS));
    return EXIT.done;
  }
  try {
    const { parse } = await import('./parse.ts');
    const request = parse(args);
    if (request.wants === 'run') return await request.command.run(request.input);
    const { helpFor } = await import('./help.ts');
    process.stdout.on('error', () => {}).write(`${helpFor(request.command)}\n`);
    return EXIT.done;
  } catch (error) {
    const [{ openOutput }, { failed }] = await Promise.all([
      import('../output/terminal/open.ts'),
      import('./result.ts'),
    ]);
    const command = COMMANDS.find(({ name }) => args.includes(name))?.name ?? '';
    const { result, code } = failed(
      { command, context: '', scope: 'one', outcome: 'failed', findings: [], sets: [], seconds: 0 },
      error,
    );
    openOutput(formatIn(args)).finish(result);
    return code;
  }
}
