# Prometheus alert rules for the metrics of actors-otel. List this file under `rule_files`.
#
# A counter has no series before its first event, and `increase` misses what a series is born with.
# The clause after `or` sees that, provided that the process was being scraped before.
groups:
  - name: actors
    rules:
      # Near its peak, not only above its last value: a full mailbox stops rising.
      - alert: ActorMailboxRising
        expr: >-
          actors_mailbox_max_depth > 100
          and actors_mailbox_max_depth >= 0.9 * max_over_time(actors_mailbox_max_depth[10m])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A mailbox of {{ $labels.actors_type }} is filling up or stays full

      - alert: ActorTurnsBlocked
        expr: >-
          increase(actors_blocked_turns_total[5m]) > 0
          or (actors_blocked_turns_total unless actors_blocked_turns_total offset 5m)
          and on (job, instance) up offset 5m == 1
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.actors_type }}.{{ $labels.actors_handler }} blocks its thread"

      - alert: ActorRestartStorm
        expr: >-
          increase(actors_restarts_total[5m]) > 10
          or (actors_restarts_total > 10 unless actors_restarts_total offset 5m)
          and on (job, instance) up offset 5m == 1
        labels:
          severity: critical
        annotations:
          summary: Actors of type {{ $labels.actors_type }} keep restarting

      - alert: SiloPermitLost
        expr: actors_cluster_permit == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A silo of {{ $labels.actors_cluster_name }} has no permit, and serves no grain
