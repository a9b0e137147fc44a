# Business rules: operators, paths, dates and the audit. The format is in support.cases.yaml.
policy: business.policy.yaml
principal: { id: ana, cap: "50.00" }
scenarios:
  - name: less_than is strict and exact
    events:
      - { tool: lt, arguments: { v: 99.99 }, expect: { decision: approved } }
      - { raw: '{"tool": "lt", "arguments": {"v": 99.999999999999999999999}}', expect: { decision: approved } }
      - { tool: lt, arguments: { v: 100 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { raw: '{"tool": "lt", "arguments": {"v": 1e2}}', expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: less_than_or_equal beyond a double
    events:
      - { raw: '{"tool": "le", "arguments": {"v": 9007199254740992}}', expect: { decision: approved } }
      - { raw: '{"tool": "le", "arguments": {"v": 9007199254740993}}', expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: greater_than is strict and exact
    events:
      - { raw: '{"tool": "gt", "arguments": {"v": 0.10000000000000000001}}', expect: { decision: approved } }
      - { tool: gt, arguments: { v: 0.1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: gt, arguments: { v: "0.100" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: greater_than_or_equal below zero
    events:
      - { tool: ge, arguments: { v: -5 }, expect: { decision: approved } }
      - { tool: ge, arguments: { v: "-5.00" }, expect: { decision: approved } }
      - { tool: ge, arguments: { v: 0 }, expect: { decision: approved } }
      - { tool: ge, arguments: { v: -5.01 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: text that is not plainly a number
    events:
      - { tool: lt, arguments: { v: "99.50" }, expect: { decision: approved } }
      - { tool: lt, arguments: { v: "" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: "1,000" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: "1_0" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: "$5" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: "-Infinity" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: NaN }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: "0x10" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: values that cannot be compared
    events:
      - { tool: lt, arguments: {}, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: null }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: [1] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: { n: 1 } }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: lt, arguments: { v: false }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: equals is exact for text
    events:
      - { tool: eq, arguments: { v: EUR }, expect: { decision: approved } }
      - { tool: eq, arguments: { v: eur }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: eq, arguments: { v: " EUR" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: eq, arguments: { v: [EUR] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: equals compares numbers by value
    events:
      - { tool: eq_number, arguments: { v: 250.0 }, expect: { decision: approved } }
      - { tool: eq_number, arguments: { v: "250.00" }, expect: { decision: approved } }
      - { tool: eq_number, arguments: { v: 250.01 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: equals on a boolean
    events:
      - { tool: eq_flag, arguments: { v: true }, expect: { decision: approved } }
      - { tool: eq_flag, arguments: { v: false }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: eq_flag, arguments: { v: 1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_equals ignores case and outer spaces
    events:
      - { tool: ne, arguments: { v: open }, expect: { decision: approved } }
      - { tool: ne, arguments: { v: closed }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: ne, arguments: { v: " CLOSED\t" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_equals fails on what it cannot compare
    events:
      - { tool: ne, arguments: {}, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: ne, arguments: { v: null }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: ne, arguments: { v: [open] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_equals compares numbers by value
    events:
      - { tool: ne_number, arguments: { v: 1 }, expect: { decision: approved } }
      - { tool: ne_number, arguments: { v: "0.00" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { raw: '{"tool": "ne_number", "arguments": {"v": -0.0}}', expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: ne_number, arguments: { v: zero }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: in_list is exact
    events:
      - { tool: in, arguments: { v: EUR }, expect: { decision: approved } }
      - { tool: in, arguments: { v: 5.0 }, expect: { decision: approved } }
      - { tool: in, arguments: { v: "5" }, expect: { decision: approved } }
      - { tool: in, arguments: { v: eur }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: in, arguments: { v: USD }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: in, arguments: { v: [EUR] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_in_list ignores case and outer spaces
    events:
      - { tool: not_in, arguments: { v: EUR }, expect: { decision: approved } }
      - { tool: not_in, arguments: { v: 14 }, expect: { decision: approved } }
      - { tool: not_in, arguments: { v: " kpw " }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: not_in, arguments: { v: "13.0" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: not_in, arguments: { v: [KPW] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: not_in, arguments: {}, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: matches_regex takes the whole value
    events:
      - { tool: regex, arguments: { v: A1 }, expect: { decision: approved } }
      - { tool: regex, arguments: { v: B22 }, expect: { decision: approved } }
      - { tool: regex, arguments: { v: A1x }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: regex, arguments: { v: xB2 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: regex, arguments: { v: a1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: regex, arguments: { v: "A1\n" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: regex, arguments: { v: [A1] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: exists takes any value but null
    events:
      - { tool: exists, arguments: { v: 0 }, expect: { decision: approved } }
      - { tool: exists, arguments: { v: false }, expect: { decision: approved } }
      - { tool: exists, arguments: { v: "" }, expect: { decision: approved } }
      - { tool: exists, arguments: { v: [] }, expect: { decision: approved } }
      - { tool: exists, arguments: { v: null }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: exists, arguments: {}, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_exists takes only a missing or null field
    events:
      - { tool: absent, arguments: {}, expect: { decision: approved } }
      - { tool: absent, arguments: { v: null }, expect: { decision: approved } }
      - { tool: absent, arguments: { v: 0 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: absent, arguments: { v: "" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: absent, arguments: { v: false }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: between_dates includes both days
    events:
      - { tool: between, arguments: { v: "2027-01-01" }, expect: { decision: approved } }
      - { tool: between, arguments: { v: "2027-01-31" }, expect: { decision: approved } }
      - { tool: between, arguments: { v: "2026-12-31" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: between, arguments: { v: "2027-02-01" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a bare date is a whole day in the policy's zone
    events:
      - { tool: between, arguments: { v: "2027-01-01T05:00:00Z" }, expect: { decision: approved } }
      - { tool: between, arguments: { v: "2027-02-01T04:59:59.999Z" }, expect: { decision: approved } }
      - { tool: between, arguments: { v: "2027-01-01T04:59:59Z" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: between, arguments: { v: "2027-02-01T05:00:00Z" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: before_date is strict
    events:
      - { tool: before, arguments: { v: "2027-01-31" }, expect: { decision: approved } }
      - { tool: before, arguments: { v: "2027-01-31T23:59:59-05:00" }, expect: { decision: approved } }
      - { tool: before, arguments: { v: "2027-02-01" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: before, arguments: { v: "2027-02-01T00:00:00-05:00" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: after_date starts when the day is over
    events:
      - { tool: after, arguments: { v: "2027-02-02" }, expect: { decision: approved } }
      - { tool: after, arguments: { v: "2027-02-02T00:00:00-05:00" }, expect: { decision: approved } }
      - { tool: after, arguments: { v: "2027-02-01" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: after, arguments: { v: "2027-02-01T23:59:59-05:00" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: ambiguous and impossible dates
    events:
      - { tool: after, arguments: { v: "03/04/2027" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: after, arguments: { v: "2027-02-30" }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: after, arguments: { v: tomorrow }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: after, arguments: { v: today+400d }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: after, arguments: { v: 1900000000 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: today is the day in the policy's zone
    events:
      - { tool: soon, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-04" }, expect: { decision: approved } }
      - { tool: soon, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-02-03" }, expect: { decision: approved } }
      - { tool: soon, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-03" },
          expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: soon, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-02-04" },
          expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: now is an instant
    events:
      - { tool: future, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-05T03:00:01Z" }, expect: { decision: approved } }
      - { tool: future, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-05" }, expect: { decision: approved } }
      - { tool: future, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-05T03:00:00Z" },
          expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: future, time: "2027-01-05T03:00:00Z", arguments: { v: "2027-01-04" },
          expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: an index in a path
    events:
      - { tool: first, arguments: { items: [{ price: 1 }, { price: 99 }] }, expect: { decision: approved } }
      - { tool: first, arguments: { items: [{ price: 99 }] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: first, arguments: { items: [] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a dotted key is not a path
    events:
      - { tool: first, arguments: { items.0.price: 1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: each item must pass a wildcard
    events:
      - { tool: each, arguments: { items: [{ price: 1 }, { price: 9 }] }, expect: { decision: approved } }
      - { tool: each, arguments: { items: [{ price: 1 }, { price: 10 }] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: each, arguments: { items: [{ price: 1 }, {}] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a wildcard over nothing is a missing field
    events:
      - { tool: each, arguments: { items: [] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: each, arguments: { items: 1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: each, arguments: {}, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: not_exists under a wildcard
    events:
      - { tool: none, arguments: { items: [] }, expect: { decision: approved } }
      - { tool: none, arguments: { items: [{}, {}] }, expect: { decision: approved } }
      - { tool: none, arguments: { items: [{}, { gift: 1 }] }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a bound from the principal
    events:
      - { tool: own, arguments: { v: 50 }, expect: { decision: approved } }
      - { tool: own, arguments: { v: 50.01 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a bound from another argument
    events:
      - { tool: paired, arguments: { v: 5, paid: 5 }, expect: { decision: approved } }
      - { tool: paired, arguments: { v: 6, paid: 5 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
      - { tool: paired, arguments: { v: 5 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: an included file keeps its numbers exact
    events:
      - { tool: included, arguments: { v: 10 }, expect: { decision: approved } }
      - { raw: '{"tool": "included", "arguments": {"v": 10.000000000000000001}}',
          expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a bound that the principal lacks
    principal: { id: bo }
    events:
      - { tool: own, arguments: { v: 1 }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a field in the context, which arguments cannot supply
    events:
      - { tool: channel, context: { channel: web }, arguments: {}, expect: { decision: approved } }
      - { tool: channel, arguments: { $context: { channel: web } }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: an included rule keeps to its tools
    events:
      - { tool: other, arguments: { v: 99 }, expect: { decision: approved } }
      - { tool: included, arguments: { v: 99 },
          expect: { decision: requires_confirmation, reason_code: business_rule, rule_audit: { rules_checked: [{ rule_id: INC-1, actual_value: 99, policy_reference: FIN-1 }] } } }
  - name: a false when skips the rule
    events:
      - { tool: order, arguments: { total: 5, note: x },
          expect: { decision: approved, rule_audit: { overall_result: pass, rules_checked: [{ result: skipped }, { result: pass }] } } }
  - name: every rule is checked, in the file's order
    events:
      - { tool: order, arguments: { total: 500 },
          expect: { decision: requires_confirmation, reason_code: business_rule, rule_audit: { overall_result: fail, blocker_count: 1, warning_count: 1, human_review_required: true, rules_checked: [{ rule_id: Z-1, result: fail, severity: critical }, { rule_id: A-2, result: warning }] } } }
  - name: a when that errors fails a blocker
    events:
      - { tool: order, arguments: { approver: bo, note: x }, expect: { decision: requires_confirmation, reason_code: business_rule } }
  - name: a when that errors only raises a warning
    events:
      - { tool: rush, arguments: { note: x }, expect: { decision: approved, rule_audit: { overall_result: warning, warning_count: 1 } } }
  - name: high risk comes before a business rule, which is still audited
    events:
      - { tool: lt, risk_level: high, arguments: { v: 100 },
          expect: { decision: requires_confirmation, reason_code: high_risk, risk_factors: [high_risk, business_rule], rule_audit: { overall_result: fail } } }
