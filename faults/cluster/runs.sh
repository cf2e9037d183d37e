# shellcheck shell=bash
# The runs on several silos, for scripts/faults.

# simulate SEEDS SILOS SECONDS
simulate() {
    ACTORS_SIM_SEEDS=0..$1 ACTORS_SIM_SILOS=$2 run_test "simulation of $2 silos, seeds 0..$1" "$3" \
        faults_never_split_a_grain -p actors-cluster --lib
}

runs() {
    simulate "$(size 3000 50)" 5 "$(size 1800 180)"
    simulate "$(size 10 1)" 100 "$(size 1800 300)"

    local swing
    swing=$(size 300 20)
    ACTORS_SWING_FOR=${swing}s run_test "1 to 10 silo processes under load, $swing s" $((swing + 180)) \
        no_key_has_two_activations -p actors-examples --features etcd --test cluster
}
