# shellcheck shell=bash
# The overload run, for scripts/faults. Its code is in faults/local.

runs() {
    build actors-faults-local
    local seconds
    seconds=$(size 210 90)
    run "up to 5 times the capacity, $seconds s" $((seconds + 180)) "$programs/faults-local" overload "$seconds"
}

broken_runs() {
    :
}
