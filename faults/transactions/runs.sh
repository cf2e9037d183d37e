# shellcheck shell=bash
# The run of transactions with real processes, for scripts/faults.

runs() {
    build actors-faults-transactions
    run "transactions, killed or frozen at each step" "$(size 1200 300)" \
        "$programs/faults-transactions" "$(size full quick)" "$(empty_database)"
}

broken_runs() {
    build_broken actors-faults-transactions faults/transactions/no-fence-in-doubt.patch
    objects "not serializable" "transactions, a grain in doubt is not fenced" 300 \
        "$programs/faults-transactions" quick "$(empty_database)"
}
