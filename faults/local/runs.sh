# shellcheck shell=bash
# The runs on one machine, for scripts/faults.
