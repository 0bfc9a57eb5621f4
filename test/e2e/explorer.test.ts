// Rule 10. Seeded walks of commands, kills and outsiders' acts. After each step, the printed advice must lead home.
import { describe } from 'vitest';
import { expect, onSandbox, test } from '../support/fixture.ts';
import { expectIntact } from '../support/kinds.ts';
import { followAdvice } from './explorer/advice.ts';
import { Dice } from './explorer/dice.ts';
import { WALKS, type Walk } from './explorer/walks.ts';

const { STS_EXPLORER_SEED: seed = '1', STS_EXPLORER_WALKS: walks = '4' } = process.env;
const STEPS = 3;
const NODES = {
  a1: { zone: 'zone-a', pool: 'old' },
  a2: { zone: 'zone-a', pool: 'old' },
  a3: { zone: 'zone-a', pool: 'new' },
  b1: { zone: 'zone-b', pool: 'new' },
};

/** Runs a command that may be cut short at one of its writes, or may end before that write. */
async function give(world, dice, tell, commands, mostWrites) {
  const command = await dice.pick(commands)(world, dice);
  const [fate, moment] = [dice.pick(['SIGKILL', 'SIGKILL', 'SIGKILL', 'SIGINT']), dice.pick(['before', 'after'])];
  const write = 1 + dice.below(mostWrites);
  const via = await world.proxy();
  const fault = fate === 'SIGKILL' ? via.kill(moment, write) : via.pause(moment, write, () => via.victim.signal(fate));
  fault.optional = true;
  const result = await world.run(`${command} --yes -o json`, { via });
  const cut =
    fault.fired && `${fate} ${moment} write ${write}, ${fault.request.method} ${fault.request.path.split('?')[0]}`;
  tell(`${command}: ${cut || (result.json.failure?.id ?? result.json.outcome)}`);
  expect(['unexpected', 'usage'], result.output).not.toContain(result.json?.failure?.id);
  return result;
}

async function step(world, dice, tell, { workload, beginnings, sequels, outsiders, ...walk }: Walk) {
  let result = await give(world, dice, tell, beginnings, walk.mostWrites ?? 50);
  if (dice.below(3) > 0) {
    const act = dice.pick(Object.keys(outsiders));
    tell(`someone ${act}`);
    await outsiders[act](world, dice);
  }
  if (dice.below(2) > 0) result = await give(world, dice, tell, sequels, 25);
  await followAdvice(world, dice, tell, result, workload);
  if (walk.otherName) await followAdvice(world, dice, tell, result, walk.otherName);
  await (walk.expectIntact ?? expectIntact)(world, workload);
  await world.expectNothingLeft();
}

describe.skipIf(!onSandbox)(`the explorer, with STS_EXPLORER_SEED=${seed}`, { timeout: 900_000 }, () => {
  test.for(Array.from({ length: Number(walks) }, (_, walk) => walk + 1))(
    'walk %i ends serving and closed',
    async (walk, { world, onTestFailed }) => {
      const dice = new Dice(`${seed} ${walk}`);
      const story: string[] = [];
      onTestFailed(() => console.error(`Walk ${walk}:\n${story.join('\n')}`));
      const kind = WALKS[(walk - 1) % WALKS.length];
      await kind.given(world, await world.nodes(NODES), dice);

      for (let taken = 0; taken < STEPS; taken++) await step(world, dice, (line) => story.push(line), kind);
    },
  );
});
