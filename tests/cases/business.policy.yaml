# One tool for each operator and kind of path.
timezone: America/New_York

tools:
  "*": {}

rules:
  - { id: all, action: allow, tools: ["*"] }

business_rules:
  - { rule_id: lt, rule_description: Checks less_than, tools: [lt], severity: blocker,
      field_path: v, operator: less_than, value: 100 }
  - { rule_id: le, rule_description: Checks less_than_or_equal, tools: [le], severity: blocker,
      field_path: v, operator: less_than_or_equal, value: 9007199254740992 }
  - { rule_id: gt, rule_description: Checks greater_than, tools: [gt], severity: blocker,
      field_path: v, operator: greater_than, value: 0.1 }
  - { rule_id: ge, rule_description: Checks greater_than_or_equal, tools: [ge], severity: blocker,
      field_path: v, operator: greater_than_or_equal, value: -5 }
  - { rule_id: eq, rule_description: Checks equals, tools: [eq], severity: blocker,
      field_path: v, operator: equals, value: EUR }
  - { rule_id: eq_number, rule_description: Checks equals, tools: [eq_number], severity: blocker,
      field_path: v, operator: equals, value: 250 }
  - { rule_id: eq_flag, rule_description: Checks equals, tools: [eq_flag], severity: blocker,
      field_path: v, operator: equals, value: true }
  - { rule_id: ne, rule_description: Checks not_equals, tools: [ne], severity: blocker,
      field_path: v, operator: not_equals, value: closed }
  - { rule_id: ne_number, rule_description: Checks not_equals, tools: [ne_number], severity: blocker,
      field_path: v, operator: not_equals, value: 0 }
  - { rule_id: in, rule_description: Checks in_list, tools: [in], severity: blocker,
      field_path: v, operator: in_list, value: [EUR, 5] }
  - { rule_id: not_in, rule_description: Checks not_in_list, tools: [not_in], severity: blocker,
      field_path: v, operator: not_in_list, value: [KPW, 13] }
  - { rule_id: regex, rule_description: Checks matches_regex, tools: [regex], severity: blocker,
      field_path: v, operator: matches_regex, value: 'A\d+|B\d+' }
  - { rule_id: exists, rule_description: Checks exists, tools: [exists], severity: blocker,
      field_path: v, operator: exists }
  - { rule_id: absent, rule_description: Checks not_exists, tools: [absent], severity: blocker,
      field_path: v, operator: not_exists }
  - { rule_id: between, rule_description: Checks between_dates, tools: [between], severity: blocker,
      field_path: v, operator: between_dates, value: ["2027-01-01", "2027-01-31"] }
  - { rule_id: before, rule_description: Checks before_date, tools: [before], severity: blocker,
      field_path: v, operator: before_date, value: "2027-02-01" }
  - { rule_id: after, rule_description: Checks after_date, tools: [after], severity: blocker,
      field_path: v, operator: after_date, value: "2027-02-01" }
  - { rule_id: soon, rule_description: Checks between_dates, tools: [soon], severity: blocker,
      field_path: v, operator: between_dates, value: [today, today+30d] }
  - { rule_id: future, rule_description: Checks after_date, tools: [future], severity: blocker,
      field_path: v, operator: after_date, value: now }
  - { rule_id: first, rule_description: Checks less_than, tools: [first], severity: blocker,
      field_path: items.0.price, operator: less_than, value: 10 }
  - { rule_id: each, rule_description: Checks less_than, tools: [each], severity: blocker,
      field_path: "items.*.price", operator: less_than, value: 10 }
  - { rule_id: none, rule_description: Checks not_exists, tools: [none], severity: blocker,
      field_path: "items.*.gift", operator: not_exists }
  - { rule_id: own, rule_description: Checks less_than_or_equal, tools: [own], severity: blocker,
      field_path: v, operator: less_than_or_equal, value: { from: $principal.cap } }
  - { rule_id: paired, rule_description: Checks less_than_or_equal, tools: [paired], severity: blocker,
      field_path: v, operator: less_than_or_equal, value: { from: paid } }
  - { rule_id: channel, rule_description: Checks in_list, tools: [channel], severity: blocker,
      field_path: $context.channel, operator: in_list, value: [web] }
  - { rule_id: Z-1, rule_description: A large order names its approver, tools: [order], severity: critical,
      when: "arguments.total > 100", field_path: approver, operator: exists, policy_reference: BUY-1 }
  - { rule_id: A-2, rule_description: An order has a note, tools: [order], severity: warning, field_path: note, operator: exists }
  - { rule_id: W-1, rule_description: A rush job has a note, tools: [rush], severity: warning,
      when: "arguments.days < 2", field_path: note, operator: exists }
  - { include: business-included.json, tools: [included] }
