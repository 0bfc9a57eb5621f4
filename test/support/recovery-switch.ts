import type { World } from './world.ts';
import type { SlowRecovery } from './slow-recovery.ts';

const NAME = 'slow-recovery';

/** A server's start script that finds this variable set holds its recovery back until /tmp/recover exists. */
export const SLOW_RECOVERY_ENV = {
  name: 'SLOW_RECOVERY',
  valueFrom: { configMapKeyRef: { name: NAME, key: 'on', optional: true } },
};

/** For servers with SLOW_RECOVERY_ENV. */
export const recoverySwitch = (world: World, hasRecovered: SlowRecovery['hasRecovered']): SlowRecovery => ({
  hasRecovered,
  delay: () => world.api.create(world.path('configmaps'), { metadata: { name: NAME }, data: { on: 'yes' } }),
  async allow() {
    await world.api.delete(world.path('configmaps', NAME));
    // This fails in a pod that is stopped, whose next container won't have the variable.
    for (const pod of world.replicas()) await world.exec(['kubectl', 'exec', pod, '--', 'touch', '/tmp/recover']);
  },
});
