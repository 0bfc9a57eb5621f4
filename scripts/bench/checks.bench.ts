// What the checks before a stop cost, over a slow link.
import { requestsIn } from '../../test/support/outage.ts';
import { openStage } from '../../test/support/stage.ts';
import type { World } from '../../test/support/world.ts';
import { median, type Figure } from './figure.ts';
import { AGREED, inWorld, succeeded } from './in-world.ts';

const LATENCY_MS = 150;

type Request = ReturnType<typeof requestsIn>[number];

/** Only the checks list CSIDrivers, and they do so in their first round trip. */
const beginsChecks = ({ url }: Request): boolean => url.includes('/csidrivers');
const isDryRun = ({ url }: Request): boolean => url.includes('dryRun=');
const isEviction = (request: Request): boolean => request.url.includes('/eviction') && !isDryRun(request);

/** From the first read of one round of checks to the answer to its last dry run, with whatever overlaps them. */
function secondsOfChecks(requests: Request[], first: Request): number {
  const later = requests.filter(({ from }) => from >= first.from);
  const firstDryRun = later.find((each) => isDryRun(each) && each.url.includes('/persistentvolumeclaims'));
  const together = later.filter((each) => isDryRun(each) && each.from < (firstDryRun?.to ?? 0));
  return (Math.max(...together.map(({ to }) => to)) - first.from) / 1000;
}

async function measure(world: World): Promise<Figure[]> {
  await world.api.create(world.path('secrets'), { metadata: { name: 'db' }, stringData: { password: 'a' } });
  const env = [{ name: 'PASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } }];
  await world.statefulSet({ parallel: true, container: { env } });
  const via = await world.proxy();
  via.delay(LATENCY_MS);
  const { stderr } = succeeded(await world.run(`migrate db --to-class fast -v 1 ${AGREED}`, { via }));
  const requests = requestsIn(stderr).toSorted((a, b) => a.from - b.from);

  // The first round is the plan's.
  const rounds = requests.filter(beginsChecks).slice(1);
  const turns = requests.filter(isEviction).map((eviction, index, all) => {
    const pod = eviction.url.split('/eviction')[0];
    const release = requests.find(
      ({ method, url, from }) => from > eviction.from && method === 'PATCH' && url.split('?')[0] === pod,
    );
    const own = rounds.filter(({ from }) => from < eviction.from && from > (all[index - 1]?.from ?? 0));
    return {
      seconds: own.reduce((sum, first) => sum + secondsOfChecks(requests, first), 0),
      rounds: own.length,
      inOutage: requests.filter(
        (each) =>
          (isDryRun(each) || beginsChecks(each)) &&
          each.from > eviction.from &&
          each.from < (release?.from ?? Infinity),
      ).length,
    };
  });
  return [
    {
      measure: 'The checks before each stop',
      ...{ value: median(turns.map(({ seconds }) => seconds)), unit: 's' },
      from: `${LATENCY_MS} ms a request, ${median(turns.map((turn) => turn.rounds))} rounds, median of ${turns.length} turns`,
    },
    {
      measure: 'Requests of the checks during an outage',
      ...{
        value: Math.max(...turns.map(({ inOutage }) => inOutage)),
        unit: '',
        from: `the most in ${turns.length} turns`,
      },
    },
  ];
}

export async function run(): Promise<Figure[]> {
  const { stage, close } = await openStage();
  return inWorld(stage, measure).finally(close);
}
