# shellcheck shell=bash
# The seeded simulation, for scripts/faults.

need jq:jq

# build_workloads FOLDER TARGET
# Their program is then $workloads.
build_workloads() {
    workloads=$(cd "$1" && cargo test --locked --profile faults -p actors-sim --test workloads --no-run \
        --target-dir "$2" --message-format json-render-diagnostics | jq -r '.executable // empty')
}

# simulate NAME TEST FULL QUICK
# The last two are numbers of seeds.
simulate() {
    local seeds
    seeds=$(size "$3" "$4")
    ACTORS_SEED=0..$seeds row "$1, $seeds seeds" "$(size 1800 180)" 0 '^test result: ok. 1 passed' \
        "$workloads" --include-ignored "$2"
}

# finds PATCH PATTERN TEST...
# Each test must fail within 5000 seeds, with a message that PATTERN describes.
finds() {
    local test
    copy_broken "$1"
    build_workloads "$target/broken/source" "$target/broken"
    for test in "${@:3}"; do
        ACTORS_SEED=0..5000 row "simulated $(basename "$1" .patch), ${test%%_*}" 900 101 "^($2)" \
            "$workloads" --include-ignored "$test"
    done
}

runs() {
    build_workloads . "$target"
    simulate "simulated state" state_is_linearizable 5000 100
    simulate "simulated messages" messages_take_effect_once 5000 100
    simulate "the same on SQLite" on_sqlite_too 200 5
    simulate "the same on PostgreSQL" on_postgres_too 100 5
    simulate "simulated keys" a_key_runs_once 5000 100
    simulate "simulated tables" a_table_keeps_step 5000 100
    simulate "simulated transactions" transactions_are_strictly_serializable 15000 100
    simulate "the same on SQLite" serializable_on_sqlite 200 5
    simulate "the same on PostgreSQL" serializable_on_postgres 100 5
    simulate "transactions in rolling restarts" leaves_no_lock_to_expire 3000 50
    simulate "simulated reminders" reminders_fire_until 5000 100
    simulate "simulated repairs" a_repair_is_never_undone 3000 100
    simulate "all of those together, twice" beside_another_simulation 1000 20
    simulate "simulated rolling restarts" a_rolling_restart_loses 3000 50
    simulate "5 silos with mixed timings" five_silos 3000 50
    simulate "20 silos" nor_do_many 100 2
    ACTORS_TEST_SILOS=100 simulate "100 silos" nor_do_many 3 1
    simulate "a membership backend that forgets" loses_its_data 2000 50
}

broken_runs() {
    local lost='.*log [0-9] lost' repeated='.*messages are lost'
    finds faults/local/no-held-reply.patch "$lost" state_is_linearizable
    finds faults/cluster/no-permit-check.patch 'two silos serve' state_is_linearizable
    finds faults/payments/no-consumed-check.patch "$repeated" messages_take_effect_once sqlite_too postgres_too
    finds faults/transactions/no-fence-in-doubt.patch 'not serializable' transactions_are_strictly_serializable
    finds faults/simulation/no-survey-wait.patch 'two silos serve' five_silos
    finds faults/simulation/no-revision-check.patch "$lost" state_is_linearizable
}
