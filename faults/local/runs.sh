# shellcheck shell=bash
# The runs on one machine, for scripts/faults.

# The small disk is mounted in a namespace that ends with the run.
full_disk() {
    local times folder=$target/fault-disk
    times=$(size 30 3)
    mkdir -p "$folder"
    # shellcheck disable=SC2016
    run "a full disk, $times times" "$(size 900 180)" unshare --map-root-user --mount sh -c \
        'mount -t tmpfs -o size=64m tmpfs "$0" && exec "$@" "$0"' \
        "$folder" "$programs/faults-local" full-disk "$times"
}

# The URL turns flushing off, which the store must overrule.
postgres_restarts() {
    local times
    times=$(size 50 4)
    run "PostgreSQL restarted $times times" "$(size 900 180)" "$programs/faults-local" restarts "$times" \
        "$ACTORS_TEST_POSTGRES?options=-csynchronous_commit%3Doff" bash -c "$(restart_script)"
}

runs() {
    build actors-faults-local
    local program=$programs/faults-local tells races storm soak kills
    tells=$(size 1000000 100000) races=$(size 1000000 50000) storm=$(size 60 5) soak=$(size 1200 15)
    kills=$(size 500 30)
    run "a flood of $tells tells under each policy" "$(size 600 180)" "$program" flood "$tells"
    run "$races races" "$(size 1800 180)" "$program" races "$races"
    run "a storm of cancelled asks and panics, $storm s" $((storm + 180)) "$program" storm "$storm"
    run "a soak of $soak s" $((soak + 180)) "$program" soak "$soak"
    run "$kills SIGKILLs on SQLite" "$(size 1200 180)" "$program" kills "$kills"
    full_disk
    postgres_restarts
}

broken_runs() {
    build_broken actors-faults-local faults/local/no-held-reply.patch
    objects "answered writes are lost" \
        "30 SIGKILLs without the held reply" 180 "$programs/faults-local" kills 30
}
