# shellcheck shell=sh
# Proves that the image, its tools and the way to the new volume work, without touching the old volume.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/lifecycle.sh"
. "$SCRIPTS/link.sh"

tidy() { close_link; }

say starting
check_tools
open_link
if [ -n "${BLOCK:-}" ] && ! remote; then check_device; fi
# A copy that can't be warm would find this out only with its replica down.
if [ -z "${BLOCK:-}${OWNERS_MAY_DIFFER:-}" ] && [ -n "${COLD:-}" ]; then
  owner=$(on_target owner </dev/null)
  [ -z "$owner" ] || fail owners "Every file on it belongs to $owner."
fi
conclude 'done'
