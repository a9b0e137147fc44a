# Limits: scope, key, window and sum. The format is in support.cases.yaml.
policy: limits.policy.yaml
principal: { id: ana }
scenarios:
  - name: a limit per session
    events:
      - { tool: ping, arguments: {}, expect: { decision: approved } }
      - { tool: ping, arguments: {}, expect: { decision: approved } }
      - { tool: ping, arguments: {}, expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: pings } }
      - { tool: ping, session: other, arguments: {}, expect: { decision: approved } }
  - name: a session's count ends with it
    events:
      - { tool: ping, time: "2027-01-04T09:00:00Z", arguments: {} }
      - { tool: ping, time: "2027-01-04T09:00:00Z", arguments: {} }
      - { tool: ping, time: "2027-01-06T09:00:00Z", arguments: {}, expect: { decision: approved } }
  - name: a limit per principal spans sessions
    events:
      - { tool: mail, session: s1, arguments: {} }
      - { tool: mail, session: s2, arguments: {} }
      - { tool: mail, session: s3, arguments: {}, expect: { decision: denied, reason_code: limit_exceeded } }
      - { tool: mail, principal: { id: bo }, arguments: {}, expect: { decision: approved } }
  - name: a global limit without a window never resets
    events:
      - { tool: deploy, time: "2027-01-04T09:00:00Z", arguments: {}, expect: { decision: approved } }
      - { tool: deploy, time: "2031-01-04T09:00:00Z", principal: { id: bo }, arguments: {},
          expect: { decision: denied, reason_code: limit_exceeded } }
  - name: windows slide
    events:
      - { tool: mail, time: "2027-01-04T09:00:00Z", arguments: {} }
      - { tool: mail, time: "2027-01-04T09:50:00Z", arguments: {} }
      - { tool: mail, time: "2027-01-04T09:59:59Z", arguments: {}, expect: { decision: denied, reason_code: limit_exceeded } }
      - { tool: mail, time: "2027-01-04T10:00:01Z", arguments: {}, expect: { decision: approved } }
      - { tool: mail, time: "2027-01-04T10:10:00Z", arguments: {}, expect: { decision: denied, reason_code: limit_exceeded } }
  - name: denied and held calls do not count
    events:
      - { tool: ping, arguments: { bad: 1 }, expect: { decision: denied, reason_code: prohibited } }
      - { tool: ping, arguments: { odd: 1 }, expect: { decision: requires_confirmation, reason_code: rule_conflict } }
      - { tool: ping, call_id: k1, arguments: {}, expect: { decision: approved } }
      - { tool: ping, call_id: k1, arguments: {}, expect: { decision: denied, reason_code: duplicate_call } }
      - { tool: ping, arguments: {}, expect: { decision: approved } }
  - name: a limit comes after a deny rule and before a hold
    events:
      - { tool: ping, arguments: {} }
      - { tool: ping, arguments: {} }
      - { tool: ping, arguments: { bad: 1 }, expect: { decision: denied, reason_code: prohibited, risk_factors: [prohibited, limit_exceeded] } }
      - { tool: ping, arguments: { odd: 1 },
          expect: { decision: denied, reason_code: limit_exceeded, risk_factors: [limit_exceeded, rule_conflict, confirmation_rule] } }
  - name: a key splits a limit
    events:
      - { tool: refund, arguments: { order: A1 }, expect: { decision: approved } }
      - { tool: refund, arguments: { order: A2 }, expect: { decision: approved } }
      - { tool: refund, arguments: { order: A1 }, expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order } }
  - name: equal numbers are one key
    events:
      - { tool: refund, arguments: { order: 7 }, expect: { decision: approved } }
      - { tool: refund, arguments: { order: 7.0 }, expect: { decision: denied, reason_code: limit_exceeded } }
  - name: a key that cannot be evaluated
    events:
      - { tool: refund, arguments: {}, expect: { decision: denied, reason_code: rule_error } }
  - name: sums are exact and shared among the tools
    events:
      - { tool: pay, arguments: { amount: 0.1 }, expect: { decision: approved } }
      - { tool: wire, arguments: { amount: "0.20" }, expect: { decision: approved } }
      - { tool: pay, arguments: { amount: 0 }, expect: { decision: approved } }
      - { tool: pay, arguments: { amount: "0.00000000000000000001" }, expect: { decision: denied, reason_code: limit_exceeded } }
  - name: one call past the maximum uses none of it
    events:
      - { tool: pay, arguments: { amount: 0.31 }, expect: { decision: denied, reason_code: limit_exceeded } }
      - { tool: pay, arguments: { amount: 0.3 }, expect: { decision: approved } }
  - name: a negative amount counts as nothing
    events:
      - { tool: pay, arguments: { amount: -5 }, expect: { decision: approved } }
      - { tool: pay, arguments: { amount: 0.31 }, expect: { decision: denied, reason_code: limit_exceeded } }
  - name: an amount that cannot be read
    events:
      - { tool: pay, arguments: {}, expect: { decision: denied, reason_code: rule_error, policy_rule_cited: spending } }
      - { tool: pay, arguments: { amount: NaN }, expect: { decision: denied, reason_code: rule_error } }
      - { tool: pay, arguments: { amount: [0.1] }, expect: { decision: denied, reason_code: rule_error } }
      - { tool: pay, arguments: { amount: true }, expect: { decision: denied, reason_code: rule_error } }
  - name: an enormous amount
    events:
      - { raw: '{"tool": "pay", "arguments": {"amount": 1e999999999}}', expect: { decision: denied } }
