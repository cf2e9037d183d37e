#!/usr/bin/env bash
# Starts a primary with a synchronous standby, and prints a URL that names both. A line of input crashes
# the primary and promotes the standby. The end of the input stops what is left.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/postgres"

standby_ctl() {
    in_postgres_folder "$postgres_bin/pg_ctl" -s -w -D standby "$@"
}
trap 'standby_ctl stop -m immediate || true; stop_postgres' EXIT
start_postgres
in_postgres_folder "$postgres_bin/pg_basebackup" -d "$ACTORS_TEST_POSTGRES" -D standby -R --checkpoint=fast --no-sync
# Binding is the only sure test of a free port. These lie below the ephemeral range.
for _ in 1 2 3 4 5; do
    port=$((20000 + RANDOM % 12000))
    standby_ctl start -l standby.log -o "-h 127.0.0.1 -p $port -k '' -l -N 300" && break
done
psql -q "$ACTORS_TEST_POSTGRES" -c "ALTER SYSTEM SET synchronous_standby_names = '*'" -c 'SELECT pg_reload_conf()' >/dev/null
until [[ $(psql -At "$ACTORS_TEST_POSTGRES" -c 'SELECT sync_state FROM pg_stat_replication') == sync ]]; do
    ((SECONDS < 60))
    sleep 0.1
done
echo "${ACTORS_TEST_POSTGRES%/*},127.0.0.1:$port/postgres"

read -r
in_postgres_folder "$postgres_bin/pg_ctl" stop -s -w -D data -m immediate
standby_ctl promote
echo promoted
cat >/dev/null
