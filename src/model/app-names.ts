// These names are separate from the profiles, so that help and shell completion don't have to load the profiles.

export const APP_NAMES = ['postgres', 'patroni', 'etcd', 'redis', 'mongodb', 'galera', 'rabbitmq'];
/** The value of `--app` that picks the built-in profile by each StatefulSet's image. */
export const AUTO = 'auto';
