# shellcheck shell=bash
# The runs of durable messages, idempotency keys and tables, for scripts/faults.

need nft:nftables ip:iproute2

# empty_store SQLite|PostgreSQL
# Prints the store's name as the program takes it. The judge reads every account, so no two runs share one.
empty_store() {
    if [[ $1 == PostgreSQL ]]; then empty_database; else echo sqlite; fi
}

runs() {
    build actors-faults-local
    local program=$programs/faults-local store kills answers restarts cap
    kills=$(size 100 20) answers=$(size 40000 6000) restarts=$(size 20 4) cap=$(size 600 240)
    for store in SQLite PostgreSQL; do
        run "payments, $kills SIGKILLs on $store" "$cap" \
            "$program" payments-kills "$kills" "$(empty_store $store)"
        run "payments, unknown outcomes on $store" "$cap" \
            "$program" payments-unknown "$answers" "$(empty_store $store)"
    done
    run "payments, PostgreSQL restarted $restarts times" "$cap" \
        "$program" payments-restarts "$restarts" "$(empty_store PostgreSQL)" bash -c "$(restart_script)"

    build actors-faults-cluster
    in_sandbox payments run "payments, 5 silos cut off, killed and replaced" "$(size 1200 600)"
}

broken_runs() {
    build_broken actors-faults-local faults/payments/no-consumed-check.patch
    local store
    for store in SQLite PostgreSQL; do
        objects "cents were created" "payments on $store, consumed is unchecked" 240 \
            "$programs/faults-local" payments-unknown 6000 "$(empty_store $store)"
    done
}
