# A shop's customer-service agent, after the retail policy of Sierra's tau-bench (MIT).
#
# Each limit on the agent is written where it fits best:
#   parameters      the shape of one call
#   rules           what the conversation has established so far
#   business_rules  checks that a reviewer may overrule
#   limits          how often
#
# The rules read earlier results and the customer's words, so the host must send `input` and `result`
# events as well as calls.
version: retail-1
default: deny

privacy:
  reply_values: any # the agent reads the customer's own details back to them

# `&name` labels a value and `*name` repeats it; `<<: *name` copies its keys.
tools:
  find_user_id_by_email:
    description: Identify the customer by e-mail address
    <<: &lookup
      effect: read
      trusted: true # only the shop writes these results
      # These tools report a failure as text. Rules then see `ok == false`.
      error_when: &failed type(result) == string && result.startsWith('Error')
    accepts_pii: [email]
    parameters:
      type: object
      required: [email]
      additionalProperties: false
      properties:
        email: &text { type: string, minLength: 1 }

  find_user_id_by_name_zip:
    description: Identify the customer by name and zip code
    <<: *lookup
    accepts_pii: [first_name, last_name, zip]
    parameters:
      type: object
      required: [first_name, last_name, zip]
      additionalProperties: false
      properties:
        first_name: *text
        last_name: *text
        zip: &zip { type: string, pattern: '^[0-9]{5}$' }

  get_user_details:
    description: Read a customer's profile, payment methods and order ids
    <<: &profile
      error_when: *failed
      subject: user_id
      fields: { name: pii, email: pii, address: pii }
      trusted: [orders, payment_methods] # the rest was typed into a form
    effect: read
    accepts_pii: [user_id] # an id holds the customer's name
    parameters:
      type: object
      required: [user_id]
      additionalProperties: false
      properties: { user_id: *text }

  get_order_details:
    description: Read an order's status, items and payments
    <<: &order
      error_when: *failed
      subject: result.user_id
      fields: { address: pii }
      trusted: [order_id, user_id, status, items, payment_history]
    effect: read
    parameters:
      type: object
      required: [order_id]
      additionalProperties: false
      properties: { order_id: *text }

  get_product_details:
    description: Read a product's variants, with their prices and availability
    <<: *lookup
    parameters:
      type: object
      required: [product_id]
      additionalProperties: false
      properties:
        product_id: &catalog-id { type: string, pattern: '^[0-9]{10}$' }

  list_all_product_types:
    description: List the names and ids of all products
    <<: *lookup
    parameters: { type: object, additionalProperties: false }

  calculate:
    description: Work out an arithmetic expression
    <<: *lookup
    parameters:
      type: object
      required: [expression]
      additionalProperties: false
      properties:
        expression: { type: string, pattern: '^[0-9+*/(). -]+$' }

  think:
    description: Note a thought, which changes nothing
    <<: *lookup
    accepts_pii: [thought]
    parameters:
      type: object
      required: [thought]
      additionalProperties: false
      properties: { thought: *text }

  cancel_pending_order:
    description: Cancel a pending order
    <<: *order
    targets: [order_id]
    parameters:
      type: object
      required: [order_id, reason]
      additionalProperties: false
      properties:
        order_id: &order-id { type: string, pattern: '^#W[0-9]{7}$' }
        reason: { enum: [no longer needed, ordered by mistake] }

  modify_pending_order_address:
    description: Change where a pending order is shipped
    <<: *order
    targets: [order_id]
    accepts_pii: [address1, address2, city, state, country, zip]
    parameters:
      type: object
      required: [order_id, address1, address2, city, state, country, zip]
      additionalProperties: false
      properties:
        order_id: *order-id
        <<: &address
          address1: *text
          address2: { type: string }
          city: *text
          state: *text
          country: *text
          zip: *zip

  modify_pending_order_payment:
    description: Change how a pending order is paid
    <<: *order
    targets: [order_id, payment_method_id]
    parameters:
      type: object
      required: [order_id, payment_method_id]
      additionalProperties: false
      properties:
        order_id: *order-id
        payment_method_id: &one-method { type: string, pattern: '^(gift_card|paypal|credit_card)_[0-9]+$' }

  modify_pending_order_items:
    description: Change items of a pending order to other variants
    <<: *order
    targets: [order_id, payment_method_id]
    parameters: &swap
      type: object
      required: [order_id, item_ids, new_item_ids, payment_method_id]
      additionalProperties: false
      properties:
        order_id: *order-id
        item_ids: &items { type: array, minItems: 1, items: *catalog-id }
        new_item_ids: *items
        payment_method_id: *one-method

  exchange_delivered_order_items:
    description: Exchange items of a delivered order for other variants
    <<: *order
    targets: [order_id, payment_method_id]
    parameters: *swap

  return_delivered_order_items:
    description: Return items of a delivered order for a refund
    <<: *order
    targets: [order_id, payment_method_id]
    parameters:
      type: object
      required: [order_id, item_ids, payment_method_id]
      additionalProperties: false
      properties: { order_id: *order-id, item_ids: *items, payment_method_id: *one-method }

  modify_user_address:
    description: Change a customer's default address
    <<: *profile
    targets: [user_id]
    accepts_pii: [user_id, address1, address2, city, state, country, zip]
    parameters:
      type: object
      required: [user_id, address1, address2, city, state, country, zip]
      additionalProperties: false
      properties: { user_id: *text, <<: *address }

  transfer_to_human_agents:
    description: Hand the conversation to a person
    targets: [] # it reaches only the shop's own staff
    accepts_pii: [summary]
    trusted: true
    parameters:
      type: object
      required: [summary]
      additionalProperties: false
      properties: { summary: *text }

# One rule allows the catalog, and each clause is a deny rule with its own message. Where several match,
# the smallest id is cited, so the numbers make the agent hear of the earliest step that it missed.
#
# A search of `session.calls` that names its tools reads only their calls. `c.ok == true` keeps the calls
# that ran and succeeded.
rules:
  - { id: catalog, action: allow, tools: ["*"] }

  - id: 01-one-for-one
    action: deny
    tools: &swaps [modify_pending_order_items, exchange_delivered_order_items]
    when: size(arguments.item_ids) != size(arguments.new_item_ids)
    message: Give one new item id for each old item id, in the same order.

  # This also means that the rules below have seen the outcome of every earlier call. A host that gives up
  # on a call reports a result with `is_error`. The way to a person stays open.
  - id: 02-one-call-at-a-time
    action: deny
    tools: ["find_*", "get_*", "list_*", "cancel_*", "modify_*", "return_*", "exchange_*", calculate, think]
    when: session.calls.exists(c, c.decision == 'approved' && c.ok == null)
    message: Wait for the result of your last call, then send this one again.

  # Who the customer is

  - id: 10-identify-first
    action: deny
    tools: ["get_*", "list_*", "cancel_*", "modify_*", "return_*", "exchange_*"]
    when: >-
      !session.calls.exists(c, c.tool in ['find_user_id_by_email', 'find_user_id_by_name_zip'] && c.ok == true)
    message: >-
      First look the customer up by e-mail address, or by name and zip code. A user id that they state is
      not enough.

  - id: 11-one-customer
    action: deny
    tools: ["find_*"]
    when: >-
      session.calls.exists(c, c.tool in ['find_user_id_by_email', 'find_user_id_by_name_zip'] && c.ok == true)
    message: The customer is already identified. Go on with that user id, and decline requests for anyone else.

  - id: 12-own-profile
    action: deny
    tools: [get_user_details, modify_user_address]
    when: >-
      !session.calls.exists(c, c.tool in ['find_user_id_by_email', 'find_user_id_by_name_zip'] && c.ok == true
        && c.result == arguments.user_id)
    message: Use the user id that the look-up returned, and decline requests for anyone else.

  # The profile lists the customer's orders, so a stranger's order is refused before it is read.
  - id: 13-own-order
    action: deny
    tools: [get_order_details, "cancel_*", "modify_pending_*", "return_*", "exchange_*"]
    when: >-
      !session.calls.exists(c, c.tool == 'get_user_details' && c.ok == true
        && arguments.order_id in c.result.orders)
    message: >-
      Call get_user_details, and use an order id exactly as it is listed there. Decline requests about any
      other order.

  # The state of the order

  - id: 20-read-order-first
    action: deny
    tools: ["cancel_*", "modify_pending_*", "return_*", "exchange_*"]
    when: >-
      !session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id)
    message: Check this order with get_order_details first.

  - id: 21-pending-only
    action: deny
    tools: ["cancel_*", "modify_pending_*"]
    when: >-
      session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id && c.result.status != 'pending')
    message: >-
      Only an order whose status is exactly 'pending' can be cancelled or modified. If it was delivered,
      offer a return or an exchange.

  - id: 22-delivered-only
    action: deny
    tools: ["return_*", "exchange_*"]
    when: >-
      session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id && c.result.status != 'delivered')
    message: >-
      Only an order whose status is 'delivered' can be returned or exchanged. If it is pending, offer to
      cancel or modify it.

  # The status that the agent read is out of date after its own change. See also the limit `once-per-order`.
  - id: 23-order-closed
    action: deny
    tools: [modify_pending_order_address, modify_pending_order_payment]
    when: >-
      session.calls.exists(c, c.tool in ['cancel_pending_order', 'modify_pending_order_items'] && c.ok == true
        && c.arguments.order_id == arguments.order_id)
    message: This order was cancelled or had its items changed. Tell the customer that it takes no more changes.

  # Items

  # An order can hold the same item twice, so the ids are counted.
  - id: 30-items-of-the-order
    action: deny
    tools: [modify_pending_order_items, exchange_delivered_order_items, return_delivered_order_items]
    when: >-
      session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id
        && arguments.item_ids.exists(id,
             size(arguments.item_ids.filter(other, other == id))
               > size(c.result.items.filter(item, item.item_id == id))))
    message: Take item_ids from this order's items, each at most as often as it was bought. Product ids do not fit.

  - id: 31-same-product
    action: deny
    tools: *swaps
    when: >-
      !lists.range(size(arguments.item_ids)).all(i,
        session.calls.exists(c, c.tool == 'get_product_details' && c.ok == true
          && arguments.item_ids[i] in c.result.variants && arguments.new_item_ids[i] in c.result.variants))
    message: >-
      Call get_product_details for each old item's product, and choose the new item from its variants. An
      item cannot become another product.

  - id: 32-in-stock
    action: deny
    tools: *swaps
    when: >-
      session.calls.exists(c, c.tool == 'get_product_details' && c.ok == true
        && arguments.new_item_ids.exists(id, id in c.result.variants && !c.result.variants[id].available))
    message: A new item is not available. Offer the customer the variants that are.

  # Payment

  - id: 40-own-payment-method
    action: deny
    tools: [modify_pending_order_payment, modify_pending_order_items, "return_*", "exchange_*"]
    when: >-
      !session.calls.exists(c, c.tool == 'get_user_details' && c.ok == true
        && arguments.payment_method_id in c.result.payment_methods)
    message: Ask the customer to choose one of the payment methods in their profile.

  - id: 41-another-payment-method
    action: deny
    tools: [modify_pending_order_payment]
    when: >-
      session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id
        && c.result.payment_history[0].payment_method_id == arguments.payment_method_id)
    message: The order was paid with this method. Ask the customer for another, or leave it as it is.

  - id: 42-refund-method
    action: deny
    tools: [return_delivered_order_items]
    when: >-
      !arguments.payment_method_id.startsWith('gift_card_')
      && session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id
        && c.result.payment_history[0].payment_method_id != arguments.payment_method_id)
    message: A refund goes to the method that paid for the order, or to one of the customer's gift cards. Ask which.

  # These changes can move a gift card's balance, so the profile must be newer than all of them.
  - id: 43-fresh-balance
    action: deny
    tools: [modify_pending_order_payment, modify_pending_order_items, exchange_delivered_order_items]
    when: >-
      arguments.payment_method_id.startsWith('gift_card_')
      && session.calls.filter(c, c.tool in ['get_user_details', 'cancel_pending_order',
           'modify_pending_order_payment', 'modify_pending_order_items', 'exchange_delivered_order_items']
           && c.ok == true).reverse()[0].tool != 'get_user_details'
    message: The gift card's balance may have changed. Call get_user_details again, then retry.

  - id: 44-gift-card-covers-order
    action: deny
    tools: [modify_pending_order_payment]
    when: >-
      arguments.payment_method_id.startsWith('gift_card_')
      && session.calls.exists(c, c.tool == 'get_order_details' && c.ok == true
        && c.result.order_id == arguments.order_id
        && c.result.payment_history[0].amount
             > session.last_result.get_user_details.payment_methods[arguments.payment_method_id].balance)
    message: The gift card does not cover the order's total. Ask the customer for another payment method.

  # `[value].exists(name, …)` gives a value a name: here, each new price less the price that was paid.
  # Half a cent allows for rounding.
  - id: 45-gift-card-covers-difference
    action: deny
    tools: *swaps
    when: >-
      arguments.payment_method_id.startsWith('gift_card_')
      && session.calls.exists(order, order.tool == 'get_order_details' && order.ok == true
        && order.result.order_id == arguments.order_id
        && sum(lists.range(size(arguments.item_ids)).map(i,
              session.calls.filter(c, c.tool == 'get_product_details' && c.ok == true
                && arguments.new_item_ids[i] in c.result.variants)
                .reverse()[0].result.variants[arguments.new_item_ids[i]].price
              - order.result.items.filter(item, item.item_id == arguments.item_ids[i])[0].price)) - 0.005
           > session.last_result.get_user_details.payment_methods[arguments.payment_method_id].balance)
    message: A gift card must cover the price difference. Ask the customer for another payment method.

  # Consent has the highest number: there is no point in confirming what another rule refuses.

  - id: 50-explicit-yes
    action: deny
    tools: ["cancel_*", "modify_*", "return_*", "exchange_*"]
    # A sentence of the customer's latest message opens with "yes" or "I confirm".
    when: >-
      !session.last_input.matches(r'(?i)(^|[.!?\n])\W*(yes|i confirm)\b')
    message: >-
      List the details of this change, ask whether it covers every item, and ask the customer to answer
      "yes". Then send the call again.

business_rules:
  - rule_id: new-variant
    rule_description: An item of a pending order changes to a variant that is not being given up
    tools: [modify_pending_order_items]
    field_path: new_item_ids.*
    operator: not_in_list
    value: { from: item_ids }
    severity: blocker
    policy_reference: Modify items

  # Only a warning, because a broken item is rightly exchanged for the same one.
  - rule_id: like-for-like
    rule_description: A delivered item is exchanged for a variant that is not being given up
    tools: [exchange_delivered_order_items]
    field_path: new_item_ids.*
    operator: not_in_list
    value: { from: item_ids }
    severity: warning
    policy_reference: Exchange delivered order

limits:
  # Each of these ends the agent's dealings with an order, so they share one count. A limit also counts calls
  # that fail; with the number of failures in the key, such a call can be tried again.
  - id: once-per-order
    tools: ["cancel_*", modify_pending_order_items, "return_*", "exchange_*"]
    per: session
    key: >-
      [arguments.order_id,
       size(session.calls.filter(c, c.tool in ['cancel_pending_order', 'modify_pending_order_items',
         'return_delivered_order_items', 'exchange_delivered_order_items']
         && c.ok == false && c.arguments.order_id == arguments.order_id))]
    max: 1
    message: >-
      This order was already cancelled, returned or exchanged, or had its items changed. Tell the customer
      that it takes no more changes.
