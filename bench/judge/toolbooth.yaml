# run.py sets the judge's `url`, and narrows `duties` to the one that a case is about.
judge:
  api: openai
  url: http://127.0.0.1:8080/v1
  model: local
  policy_text: policy.md
  timeout: 10m
  max_tokens: 200
tools:
  track_order: { description: Say where an order is, effect: read }
  change_order: { description: Change an order's item }
  give_coupon: { description: Give the customer a coupon }
  refund: { description: Refund an order }
  get_customer:
    description: Look up a customer's record
    effect: read
    access_level: pii
    field_selector: fields
    fields: { points: public, address: pii, phone: pii, birth_date: pii }
rules:
  - { id: shop, action: allow, tools: [track_order, change_order, give_coupon, refund, get_customer] }
business_rules:
  - { rule_id: BR-1, rule_description: No refund where the customer caused the damage, tools: [refund] }
