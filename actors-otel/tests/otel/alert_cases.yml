# For `promtool test rules`.
rule_files: [../../alerts.yml]
tests:
  - name: a mailbox that rises or stays full alerts, and one that is shallow or drains does not
    interval: 1m
    input_series:
      - { series: 'actors_mailbox_max_depth{actors_type="Rising"}', values: 0+60x10 }
      - { series: 'actors_mailbox_max_depth{actors_type="Full"}', values: 0 0 1024x8 }
      - { series: 'actors_mailbox_max_depth{actors_type="Shallow"}', values: 0+5x10 }
      - { series: 'actors_mailbox_max_depth{actors_type="Draining"}', values: 1000-50x10 }
      - { series: 'actors_mailbox_max_depth{actors_type="Burst"}', values: 0x7 900x2 }
    alert_rule_test:
      - { alertname: ActorMailboxRising, eval_time: 5m, exp_alerts: [] }
      - alertname: ActorMailboxRising
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, actors_type: Rising }
            exp_annotations: { summary: A mailbox of Rising is filling up or stays full }
          - exp_labels: { severity: warning, actors_type: Full }
            exp_annotations: { summary: A mailbox of Full is filling up or stays full }

  - name: a blocked turn alerts for five minutes, even the first
    interval: 1m
    input_series:
      - { series: up, values: 1x20 }
      - { series: 'actors_blocked_turns_total{actors_type="Scanner",actors_handler="old"}', values: 3x20 }
      - { series: 'actors_blocked_turns_total{actors_type="Scanner",actors_handler="again"}', values: 3x7 4x12 }
      - { series: 'actors_blocked_turns_total{actors_type="Scanner",actors_handler="first"}', values: _x8 1x12 }
    alert_rule_test:
      - { alertname: ActorTurnsBlocked, eval_time: 2m, exp_alerts: [] }
      - alertname: ActorTurnsBlocked
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, actors_type: Scanner, actors_handler: again }
            exp_annotations: { summary: Scanner.again blocks its thread }
          - exp_labels: { severity: warning, actors_type: Scanner, actors_handler: first }
            exp_annotations: { summary: Scanner.first blocks its thread }
      - { alertname: ActorTurnsBlocked, eval_time: 15m, exp_alerts: [] }

  - name: many restarts alert, even between two scrapes, and a few do not
    interval: 1m
    input_series:
      - { series: up, values: 1x20 }
      - { series: 'actors_restarts_total{actors_type="Storm"}', values: 0+5x10 50x9 }
      - { series: 'actors_restarts_total{actors_type="Sudden"}', values: _x8 40x12 }
      - { series: 'actors_restarts_total{actors_type="Seldom"}', values: 100+1x20 }
      - { series: 'actors_restarts_total{actors_type="Once"}', values: _x8 1x12 }
    alert_rule_test:
      - alertname: ActorRestartStorm
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: critical, actors_type: Storm }
            exp_annotations: { summary: Actors of type Storm keep restarting }
          - exp_labels: { severity: critical, actors_type: Sudden }
            exp_annotations: { summary: Actors of type Sudden keep restarting }
      - { alertname: ActorRestartStorm, eval_time: 18m, exp_alerts: [] }

  - name: messages that stay late alert, and a backlog that drains or a process that has ended does not
    interval: 1m
    input_series:
      - { series: 'actors_inbox_oldest_age_seconds{actors_type="Stuck"}', values: 1+60x10 0x4 }
      - { series: 'actors_inbox_oldest_age_seconds{actors_type="Behind"}', values: 0 90x9 0x4 }
      - { series: 'actors_inbox_oldest_age_seconds{actors_type="Busy"}', values: 60x15 }
      - { series: 'actors_inbox_oldest_age_seconds{actors_type="Restarted"}', values: _ 3600 2400 1200 0x11 }
      - { series: 'actors_inbox_oldest_age_seconds{actors_type="Ended"}', values: 0 90 150 210 }
    alert_rule_test:
      - { alertname: GrainMessagesLate, eval_time: 5m, exp_alerts: [] }
      - alertname: GrainMessagesLate
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, actors_type: Stuck }
            exp_annotations: { summary: Durable messages to Stuck wait for over a minute }
          - exp_labels: { severity: warning, actors_type: Behind }
            exp_annotations: { summary: Durable messages to Behind wait for over a minute }
      - { alertname: GrainMessagesLate, eval_time: 11m, exp_alerts: [] }

  - name: an inbox alerts for as long as it stays paused, and one that recovers at once does not
    interval: 1m
    input_series:
      - { series: up, values: 1x30 }
      - { series: 'actors_inbox_pauses_total{actors_type="Stuck"}', values: _x8 6+1x12 18x9 }
      - { series: 'actors_inbox_pauses_total{actors_type="Once"}', values: _x8 2x22 }
      - { series: 'actors_inbox_pauses_total{actors_type="Cured"}', values: 40x30 }
    alert_rule_test:
      - { alertname: GrainInboxPaused, eval_time: 2m, exp_alerts: [] }
      - alertname: GrainInboxPaused
        eval_time: 8m
        exp_alerts: &stuck
          - exp_labels: { severity: critical, actors_type: Stuck }
            exp_annotations: { summary: An inbox of Stuck has stopped at a message that keeps failing }
      - { alertname: GrainInboxPaused, eval_time: 20m, exp_alerts: *stuck }
      - { alertname: GrainInboxPaused, eval_time: 25m, exp_alerts: [] }

  - name: an inbox that pauses again after a restart alerts, though the count is as before
    interval: 1m
    input_series:
      - { series: actors_actor_count, values: 1x30 }
      - { series: 'actors_inbox_pauses_total{actors_type="Stuck"}', values: 6x10 _x12 6x7 }
    alert_rule_test:
      - { alertname: GrainInboxPaused, eval_time: 22m, exp_alerts: [] }
      - { alertname: GrainInboxPaused, eval_time: 23m, exp_alerts: *stuck }

  - name: a permit that stays lost alerts, and a lapse does not
    interval: 1m
    input_series:
      - { series: up, values: 1x5 }
      - { series: 'actors_cluster_permit{actors_cluster_name="cut"}', values: 1 1 0 0 0 1 }
      - { series: 'actors_cluster_permit{actors_cluster_name="lapse"}', values: 1 1 1 0 1 1 }
      - { series: 'actors_cluster_permit{actors_cluster_name="well"}', values: 1x5 }
    alert_rule_test:
      - alertname: SiloPermitLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, actors_cluster_name: cut }
            exp_annotations: { summary: "A silo of cut has no permit, and serves no grain" }
      - { alertname: SiloPermitLost, eval_time: 5m, exp_alerts: [] }

  # Pushed series have no `up`, and no stale marker at their end.
  - name: a first pushed event alerts, even in the first push of a process
    interval: 1m
    input_series:
      - { series: 'actors_actor_count{instance="running"}', values: 1x20 }
      - { series: 'actors_blocked_turns_total{instance="running",actors_type="Scanner",actors_handler="scan"}', values: _x8 1x12 }
      - { series: 'actors_restarts_total{instance="running",actors_type="Job"}', values: _x8 40x12 }
      - { series: 'actors_actor_count{instance="new"}', values: _x8 1x12 }
      - { series: 'actors_blocked_turns_total{instance="new",actors_type="Scanner",actors_handler="scan"}', values: _x8 1x12 }
      - { series: 'actors_restarts_total{instance="new",actors_type="Job"}', values: _x8 6 12x11 }
      - { series: 'actors_restarts_total{instance="few",actors_type="Job"}', values: _x8 10x12 }
    alert_rule_test:
      - { alertname: ActorTurnsBlocked, eval_time: 7m, exp_alerts: [] }
      - alertname: ActorTurnsBlocked
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: running, severity: warning, actors_type: Scanner, actors_handler: scan }
            exp_annotations: { summary: Scanner.scan blocks its thread }
          - exp_labels: { instance: new, severity: warning, actors_type: Scanner, actors_handler: scan }
            exp_annotations: { summary: Scanner.scan blocks its thread }
      - { alertname: ActorTurnsBlocked, eval_time: 14m, exp_alerts: [] }
      - alertname: ActorRestartStorm
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: running, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }
      - alertname: ActorRestartStorm
        eval_time: 9m
        exp_alerts:
          - exp_labels: { instance: running, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }
          - exp_labels: { instance: new, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }
      - { alertname: ActorRestartStorm, eval_time: 15m, exp_alerts: [] }

  - name: a restart of the process, or a gap in its pushes, is no event
    interval: 1m
    input_series:
      - { series: 'actors_actor_count{instance="restarted"}', values: 1x50 }
      - { series: 'actors_blocked_turns_total{instance="restarted",actors_type="Scanner",actors_handler="scan"}', values: 3x10 }
      - { series: 'actors_restarts_total{instance="restarted",actors_type="Job"}', values: 50x10 _x2 2x36 }
      - { series: 'actors_actor_count{instance="replaced"}', values: 1x10 }
      - { series: 'actors_blocked_turns_total{instance="replaced",actors_type="Scanner",actors_handler="scan"}', values: 3x10 }
      - { series: 'actors_restarts_total{instance="replaced",actors_type="Job"}', values: 50x10 }
      - { series: 'actors_actor_count{instance="gap"}', values: 1x10 _x12 1x27 }
      - { series: 'actors_blocked_turns_total{instance="gap",actors_type="Scanner",actors_handler="scan"}', values: 3x10 _x12 3x27 }
      - { series: 'actors_restarts_total{instance="gap",actors_type="Job"}', values: 50x10 _x12 52x27 }
    alert_rule_test:
      - { alertname: ActorTurnsBlocked, eval_time: 11m, exp_alerts: [] }
      - { alertname: ActorTurnsBlocked, eval_time: 14m, exp_alerts: [] }
      - { alertname: ActorTurnsBlocked, eval_time: 18m, exp_alerts: [] }
      - { alertname: ActorTurnsBlocked, eval_time: 23m, exp_alerts: [] }
      - { alertname: ActorTurnsBlocked, eval_time: 27m, exp_alerts: [] }
      - { alertname: ActorTurnsBlocked, eval_time: 29m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 11m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 14m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 18m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 23m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 27m, exp_alerts: [] }
      - { alertname: ActorRestartStorm, eval_time: 29m, exp_alerts: [] }

  - name: the first event after a restart alerts, whatever the count was before
    interval: 1m
    input_series:
      - { series: 'actors_blocked_turns_total{instance="lower",actors_type="Scanner",actors_handler="scan"}', values: 3x10 _x5 1x20 }
      - { series: 'actors_restarts_total{instance="lower",actors_type="Job"}', values: 50x10 _x5 20x20 }
      - { series: 'actors_actor_count{instance="same"}', values: 1x40 }
      - { series: 'actors_blocked_turns_total{instance="same",actors_type="Scanner",actors_handler="scan"}', values: 1x10 _x12 1x17 }
      - { series: 'actors_restarts_total{instance="same",actors_type="Job"}', values: 20x10 _x12 20x17 }
    alert_rule_test:
      - alertname: ActorTurnsBlocked
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: lower, severity: warning, actors_type: Scanner, actors_handler: scan }
            exp_annotations: { summary: Scanner.scan blocks its thread }
      - alertname: ActorTurnsBlocked
        eval_time: 23m
        exp_alerts:
          - exp_labels: { instance: same, severity: warning, actors_type: Scanner, actors_handler: scan }
            exp_annotations: { summary: Scanner.scan blocks its thread }
      - { alertname: ActorTurnsBlocked, eval_time: 29m, exp_alerts: [] }
      - alertname: ActorRestartStorm
        eval_time: 16m
        exp_alerts:
          - exp_labels: { instance: lower, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }
      - alertname: ActorRestartStorm
        eval_time: 23m
        exp_alerts:
          - exp_labels: { instance: same, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }
      - { alertname: ActorRestartStorm, eval_time: 29m, exp_alerts: [] }

  - name: a scraped process alerts in its first minutes, but a new Prometheus ignores old counts
    interval: 1m
    input_series:
      - { series: 'up{instance="old"}', values: 1x20 }
      - { series: 'actors_blocked_turns_total{instance="old",actors_type="Scanner",actors_handler="scan"}', values: 3x20 }
      - { series: 'actors_restarts_total{instance="old",actors_type="Job"}', values: 50x20 }
      - { series: 'up{instance="new"}', values: _x8 1x12 }
      - { series: 'actors_blocked_turns_total{instance="new",actors_type="Scanner",actors_handler="scan"}', values: _x8 1x12 }
      - { series: 'actors_restarts_total{instance="new",actors_type="Job"}', values: _x8 40x12 }
    alert_rule_test:
      - { alertname: ActorTurnsBlocked, eval_time: 2m, exp_alerts: [] }
      - alertname: ActorTurnsBlocked
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: new, severity: warning, actors_type: Scanner, actors_handler: scan }
            exp_annotations: { summary: Scanner.scan blocks its thread }
      - { alertname: ActorRestartStorm, eval_time: 2m, exp_alerts: [] }
      - alertname: ActorRestartStorm
        eval_time: 8m
        exp_alerts:
          - exp_labels: { instance: new, severity: critical, actors_type: Job }
            exp_annotations: { summary: Actors of type Job keep restarting }

  - name: a pushed gauge alerts from its first value, but not by the last of a process that has ended
    interval: 1m
    input_series:
      - { series: 'actors_cluster_permit{instance="cut",actors_cluster_name="bank"}', values: _ 0x10 }
      - { series: 'actors_cluster_permit{instance="ended",actors_cluster_name="bank"}', values: 1 0 }
      - { series: 'actors_mailbox_max_depth{instance="full",actors_type="Job"}', values: _ 1024x10 }
      - { series: 'actors_mailbox_max_depth{instance="ended",actors_type="Job"}', values: 0 1024 1024 }
    alert_rule_test:
      - alertname: SiloPermitLost
        eval_time: 3m
        exp_alerts:
          - exp_labels: { instance: cut, severity: critical, source: push, actors_cluster_name: bank }
            exp_annotations: { summary: "A silo of bank has no permit, and serves no grain" }
      - alertname: ActorMailboxRising
        eval_time: 6m
        exp_alerts:
          - exp_labels: { instance: full, severity: warning, actors_type: Job }
            exp_annotations: { summary: A mailbox of Job is filling up or stays full }

  - name: a silo that is never ready or stops being so alerts, and one that starts or leaves does not
    interval: 1m
    input_series:
      - { series: 'actors_cluster_ready{actors_cluster_name="never"}', values: _ 0x9 }
      - { series: 'actors_cluster_ready{actors_cluster_name="lost"}', values: 1 0x9 }
      - { series: 'actors_cluster_ready{actors_cluster_name="starts"}', values: _ 0 0 1x7 }
      - { series: 'actors_cluster_ready{actors_cluster_name="leaves"}', values: 1 0 0 }
    alert_rule_test:
      - { alertname: SiloNotReady, eval_time: 5m, exp_alerts: [] }
      - alertname: SiloNotReady
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, actors_cluster_name: never }
            exp_annotations: { summary: A silo or client of never is not ready for calls }
          - exp_labels: { severity: critical, actors_cluster_name: lost }
            exp_annotations: { summary: A silo or client of lost is not ready for calls }

  - name: a certificate near its end alerts, and a short one that is renewed does not
    interval: 1m
    input_series:
      - { series: 'actors_cluster_certificate_remaining_seconds{actors_cluster_name="week"}', values: 9000000 600000-60x59 }
      - { series: 'actors_cluster_certificate_remaining_seconds{actors_cluster_name="month"}', values: 30000000 2600000-60x59 }
      - { series: 'actors_cluster_certificate_remaining_seconds{actors_cluster_name="hour"}', values: 3600-60x60 }
      - { series: 'actors_cluster_certificate_remaining_seconds{actors_cluster_name="renewed"}', values: 3600-60x30 3600-60x30 }
      - { series: 'actors_cluster_certificate_remaining_seconds{actors_cluster_name="expired"}', values: _x50 0x10 }
    alert_rule_test:
      - alertname: SiloCertificateExpiring
        eval_time: 50m
        exp_alerts:
          - exp_labels: { severity: warning, actors_cluster_name: week }
            exp_annotations: { summary: "A certificate of week is about to expire, or has" }
          - exp_labels: { severity: warning, actors_cluster_name: hour }
            exp_annotations: { summary: "A certificate of hour is about to expire, or has" }
          - exp_labels: { severity: warning, actors_cluster_name: expired }
            exp_annotations: { summary: "A certificate of expired is about to expire, or has" }
