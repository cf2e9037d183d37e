# Prometheus alert rules for the metrics of actors-otel, scraped or pushed at least once a minute.
# List this file under `rule_files`.
#
# A counter has no series before its first event, and `increase` misses what a series is born with.
# So each rule on a counter has two more clauses:
# - It is compared with its last value from before the five minutes, and counts whole if it is lower or
#   had none. That is left out while Prometheus itself is new, and takes every series for new.
# - It also counts whole if its process was reporting without it, and so has restarted since that value.
#
# A pushed series keeps its last value for five minutes after its process has ended.
# So a rule on a gauge that has a `for` asks for a recent sample.
groups:
  - name: actors
    rules:
      # Near its peak, not only above its last value: a full mailbox stops rising.
      - alert: ActorMailboxRising
        expr: >-
          actors_mailbox_max_depth > 100
          and actors_mailbox_max_depth >= 0.9 * max_over_time(actors_mailbox_max_depth[10m])
          and present_over_time(actors_mailbox_max_depth[90s])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: A mailbox of {{ $labels.actors_type }} is filling up or stays full

      - alert: ActorTurnsBlocked
        expr: >-
          increase(actors_blocked_turns_total[5m]) > 0
          or (
            actors_blocked_turns_total - last_over_time(actors_blocked_turns_total[1d] offset 5m) >= 0
            or actors_blocked_turns_total
          ) > 0 unless on () (up unless on () up offset 5m)
          or (actors_blocked_turns_total > 0 unless actors_blocked_turns_total offset 5m)
          and on (job, instance) actors_actor_count offset 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.actors_type }}.{{ $labels.actors_handler }} blocks its thread"

      - alert: ActorRestartStorm
        expr: >-
          increase(actors_restarts_total[5m]) > 10
          or (
            actors_restarts_total - last_over_time(actors_restarts_total[1d] offset 5m) >= 0
            or actors_restarts_total
          ) > 10 unless on () (up unless on () up offset 5m)
          or (actors_restarts_total > 10 unless actors_restarts_total offset 5m)
          and on (job, instance) actors_actor_count offset 5m
        labels:
          severity: critical
        annotations:
          summary: Actors of type {{ $labels.actors_type }} keep restarting

      # The five minutes spare the backlog that a silo finds when it starts.
      - alert: GrainMessagesLate
        expr: >-
          actors_inbox_oldest_age_seconds > 60
          and present_over_time(actors_inbox_oldest_age_seconds[90s])
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Durable messages to {{ $labels.actors_type }} wait for over a minute

      # An inbox that stays paused fails again about once a minute. One that recovers at once is spared.
      - alert: GrainInboxPaused
        expr: >-
          increase(actors_inbox_pauses_total[5m]) > 2
          or (
            actors_inbox_pauses_total - last_over_time(actors_inbox_pauses_total[1d] offset 5m) >= 0
            or actors_inbox_pauses_total
          ) > 2 unless on () (up unless on () up offset 5m)
          or (actors_inbox_pauses_total > 2 unless actors_inbox_pauses_total offset 5m)
          and on (job, instance) actors_actor_count offset 5m
        labels:
          severity: critical
        annotations:
          summary: An inbox of {{ $labels.actors_type }} has stopped at a message that keeps failing

      - alert: SiloPermitLost
        expr: actors_cluster_permit == 0 and on (job, instance) up
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: A silo of {{ $labels.actors_cluster_name }} has no permit, and serves no grain

      # The same if it is pushed: it takes longer to tell a lost permit from a process that has ended.
      - alert: SiloPermitLost
        expr: >-
          actors_cluster_permit == 0 and present_over_time(actors_cluster_permit[90s])
          unless on (job, instance) up
        for: 2m
        labels:
          severity: critical
          source: push
        annotations:
          summary: A silo of {{ $labels.actors_cluster_name }} has no permit, and serves no grain

      - alert: SiloNotReady
        expr: actors_cluster_ready == 0 and present_over_time(actors_cluster_ready[90s])
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A silo or client of {{ $labels.actors_cluster_name }} is not ready for calls

      # The second line spares certificates that live for hours or days, and are renewed in time.
      - alert: SiloCertificateExpiring
        expr: >-
          actors_cluster_certificate_remaining_seconds < 7 * 86400
          and actors_cluster_certificate_remaining_seconds
          <= max_over_time(actors_cluster_certificate_remaining_seconds[30d]) / 4
        labels:
          severity: warning
        annotations:
          summary: A certificate of {{ $labels.actors_cluster_name }} is about to expire, or has
