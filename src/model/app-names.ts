// Apart from the profiles themselves, which help and completion need not load.

export const APP_NAMES = ['postgres', 'patroni', 'etcd', 'redis', 'mongodb', 'galera', 'rabbitmq'];
/** For `--app`: whichever built-in profile knows each StatefulSet's image. */
export const AUTO = 'auto';
