# Alerts on the metrics of tacker-k8s-conductor; see its option metrics_port.
# Every conductor tells of all instances, so each rule takes one series for an instance.
groups:
  - name: tacker-k8s
    rules:
      - alert: TackerK8sNoConductor
        expr: absent(tacker_k8s_check_interval_seconds)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No tacker-k8s-conductor answers, or none reaches its database
      - alert: TackerK8sChecksBehind
        expr: >
          max(tacker_k8s_check_backlog_seconds)
          > max(tacker_k8s_check_interval_seconds > 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The checks are a round behind; add a conductor, or raise check_interval
      - alert: TackerK8sInstanceNotChecked
        expr: >
          time() - max by (id, name) (tacker_k8s_check_timestamp_seconds)
          > on () group_left () 4 * max(tacker_k8s_check_interval_seconds > 0)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is no longer checked"
      - alert: TackerK8sInstanceUnreadable
        expr: max by (id, name) (tacker_k8s_check_unreadable) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "The cluster or package of {{ $labels.name }} cannot be read"
      - alert: TackerK8sInstanceUnwell
        expr: max by (id, name) (tacker_k8s_check_troubles) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.name }} is not ready, has drifted, or has a failed operation"
      - alert: TackerK8sRepairFailed
        expr: sum(increase(tacker_k8s_repairs_total{outcome="failed"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: An automatic repair has failed
      - alert: TackerK8sOperationGivenUp
        expr: sum(increase(tacker_k8s_operations_given_up_total[1h])) > 0
        labels:
          severity: critical
        annotations:
          summary: An operation has lost its conductor, and could not be resumed
