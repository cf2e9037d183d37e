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

  - name: a permit that stays lost alerts, and a lapse does not
    interval: 1m
    input_series:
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
