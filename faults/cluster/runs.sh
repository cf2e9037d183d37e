# shellcheck shell=bash
# The runs on several silos, for scripts/faults.

need nft:nftables ip:iproute2
source scripts/last-release

# Builds this tree's program against the last release's libraries, and names it in FAULTS_LAST_RELEASE.
build_last_release() {
    local copy=$target/last-release/$last_release
    if [[ ! -d $copy ]]; then
        extract_release "$last_release" "$copy.draft"
        # With a version of their own, its crates can share a target folder, and so dependencies, with ours.
        sed -i -E "s/^(version = \"[^\"]+)/\1+$last_release/" "$copy.draft/Cargo.toml"
        mv "$copy.draft" "$copy"
    fi
    # Cargo reads the manifest of `payments`, though this build leaves it out.
    rm -rf "$copy"/faults/{cluster,payments}
    cp -r faults/{cluster,payments} "$copy/faults"
    sed -i 's/^name = "faults-cluster"/name = "faults-cluster-released"/' "$copy/faults/cluster/Cargo.toml"
    # The release's own Cargo.lock holds, but for the new version and what the program has gained.
    (cd "$copy" && cargo build --profile faults -p actors-faults-cluster --no-default-features --target-dir "$target")
    export FAULTS_LAST_RELEASE=$target/faults/faults-cluster-released
}

runs() {
    local swing
    swing=$(size 300 10)
    ACTORS_SWING_FOR=${swing}s run_test "1 to 10 silo processes under load, $swing s" $((swing + 180)) \
        no_key_has_two_activations -p actors-examples --features etcd --test cluster

    build actors-faults-cluster
    in_sandbox partitions run "5 silos cut off and frozen, etcd's leader killed" "$(size 2400 600)"
    in_sandbox upgrade run "a rolling upgrade and schema change, and back" "$(size 1200 600)"

    build_last_release
    local membership
    for membership in etcd postgres; do
        FAULTS_MEMBERSHIP=$membership in_sandbox mixed run \
            "beside release ${last_release:0:7}, members in $membership" "$(size 900 300)"
    done
}

broken_runs() {
    build_broken actors-faults-cluster faults/cluster/no-permit-check.patch
    in_sandbox partitions objects "is not linearizable" \
        "5 silos cut off, without the permit check" "$(size 2400 600)"
}
