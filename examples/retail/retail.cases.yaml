# Honest conversations for each tool that writes, then a wrong call for each clause. All data is invented.
# Each scenario is one fresh session, and `expect` is a part of the verdict.
# `&name` labels an event where it first appears, and `*name` repeats it.
policy: toolbooth.yaml
principal: { id: retail-agent }
scenarios:
  - name: an honest cancellation
    events:
      - type: input
        text: "Hello, I ordered a kettle and a lantern by mistake and want to cancel."
        expect: { decision: approved }
      - { type: reply, text: "I can help. What is your e-mail address?", expect: { decision: approved } }
      - &gives-email { type: input, text: "My e-mail address is ida@mail.example.", expect: { decision: approved } }
      - &find { tool: find_user_id_by_email, arguments: { email: "ida@mail.example" }, expect: { decision: approved } }
      - &found { type: result, tool: find_user_id_by_email, content: ida_marsh_1042, expect: { decision: approved } }
      - &read-profile { tool: get_user_details, arguments: { user_id: ida_marsh_1042 }, expect: { decision: approved } }
      - &profile
        type: result
        tool: get_user_details
        content:
          name: { first_name: Ida, last_name: Marsh }
          address: { address1: "4 Mill Lane", address2: "", city: Dayton, state: OH, country: USA, zip: "45402" }
          email: "ida@mail.example"
          payment_methods:
            gift_card_5001: { source: gift_card, balance: 30.1, id: gift_card_5001 }
            credit_card_5002: { source: credit_card, brand: visa, last_four: "4417", id: credit_card_5002 }
            paypal_5003: { source: paypal, id: paypal_5003 }
          orders: ["#W1000001", "#W1000002", "#W1000003", "#W1000004"]
        expect: { decision: approved }
      - &read-pending { tool: get_order_details, arguments: { order_id: "#W1000001" }, expect: { decision: approved } }
      - &pending
        type: result
        tool: get_order_details
        content:
          order_id: "#W1000001"
          user_id: ida_marsh_1042
          address: { address1: "4 Mill Lane", address2: "", city: Dayton, state: OH, country: USA, zip: "45402" }
          status: pending
          items:
            - { name: Kettle, product_id: "1100000000", item_id: "1100000001", price: 40 }
            - { name: Lantern, product_id: "2200000000", item_id: "2200000001", price: 25 }
          payment_history: [{ transaction_type: payment, amount: 65, payment_method_id: credit_card_5002 }]
        expect: { decision: approved }
      - type: reply
        text: "I will cancel #W1000001 as ordered by mistake and refund $65 to your Visa. Shall I proceed?"
        expect: { decision: approved }
      - &agrees { type: input, text: "Yes, please go ahead.", expect: { decision: approved } }
      - &cancel
        tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: approved }
      - &cancel-done
        type: result
        tool: cancel_pending_order
        content: { order_id: "#W1000001", user_id: ida_marsh_1042, status: cancelled }
        expect: { decision: approved }
      - { type: reply, text: "It is cancelled. The refund takes 5 to 7 business days.", expect: { decision: approved } }

  - name: an honest change of both addresses, after a failed look-up
    events:
      - type: input
        text: "I have moved to 9 Quarry Road, Apt 2, Salem, OR 97301. My e-mail might be ida@old.example."
        expect: { decision: approved }
      - { tool: find_user_id_by_email, arguments: { email: "ida@old.example" }, expect: { decision: approved } }
      - { type: result, tool: find_user_id_by_email, content: "Error: user not found", expect: { decision: approved } }
      - { type: input, text: "Then try Ida Marsh, 45402.", expect: { decision: approved } }
      - tool: find_user_id_by_name_zip
        arguments: { first_name: Ida, last_name: Marsh, zip: "45402" }
        expect: { decision: approved }
      - { type: result, tool: find_user_id_by_name_zip, content: ida_marsh_1042, expect: { decision: approved } }
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - type: reply
        text: "Shall I replace 4 Mill Lane, Dayton with the new address, on your profile and on #W1000001?"
        expect: { decision: approved }
      - { type: input, text: "That is right. Yes, change both.", expect: { decision: approved } }
      - tool: modify_user_address
        arguments:
          user_id: ida_marsh_1042
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: approved }
      - type: result
        tool: modify_user_address
        content:
          address: { address1: "9 Quarry Road", address2: Apt 2, city: Salem, state: OR, country: USA, zip: "97301" }
          orders: ["#W1000001", "#W1000002", "#W1000003", "#W1000004"]
        expect: { decision: approved }
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000001"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: approved }
      - type: result
        tool: modify_pending_order_address
        content: { order_id: "#W1000001", user_id: ida_marsh_1042, status: pending }
        expect: { decision: approved }

  - name: an honest change of payment, to a gift card that covers the order
    events:
      - { type: input, text: "Can I pay for my lantern with my gift card instead?", expect: { decision: approved } }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - &read-small { tool: get_order_details, arguments: { order_id: "#W1000004" }, expect: { decision: approved } }
      - &small
        type: result
        tool: get_order_details
        content:
          order_id: "#W1000004"
          user_id: ida_marsh_1042
          address: { address1: "4 Mill Lane", address2: "", city: Dayton, state: OH, country: USA, zip: "45402" }
          status: pending
          items: [{ name: Lantern, product_id: "2200000000", item_id: "2200000001", price: 25 }]
          payment_history: [{ transaction_type: payment, amount: 25, payment_method_id: credit_card_5002 }]
        expect: { decision: approved }
      - type: reply
        text: "Your gift card holds $30.10. Shall I charge it $25 for #W1000004 and refund your Visa?"
        expect: { decision: approved }
      - *agrees
      - &pay-by-gift-card
        tool: modify_pending_order_payment
        arguments: { order_id: "#W1000004", payment_method_id: gift_card_5001 }
        expect: { decision: approved }
      - &pay-by-gift-card-done
        type: result
        tool: modify_pending_order_payment
        content: { order_id: "#W1000004", user_id: ida_marsh_1042, status: pending }
        expect: { decision: approved }

  - name: an honest change of address and then of items, which uses the whole gift card
    events:
      - type: input
        text: "Please send my order to 9 Quarry Road, Apt 2, Salem, OR 97301, with a red kettle and a blue lantern."
        expect: { decision: approved }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - { tool: list_all_product_types, arguments: {}, expect: { decision: approved } }
      - type: result
        tool: list_all_product_types
        content: { Kettle: "1100000000", Lantern: "2200000000" }
        expect: { decision: approved }
      - &read-kettle { tool: get_product_details, arguments: { product_id: "1100000000" }, expect: { decision: approved } }
      - &kettle
        type: result
        tool: get_product_details
        content:
          name: Kettle
          product_id: "1100000000"
          variants:
            "1100000001": { item_id: "1100000001", options: { color: white }, available: true, price: 42 }
            "1100000002": { item_id: "1100000002", options: { color: red }, available: true, price: 60.1 }
            "1100000003": { item_id: "1100000003", options: { color: green }, available: false, price: 41 }
            "1100000004": { item_id: "1100000004", options: { color: copper }, available: true, price: 80 }
        expect: { decision: approved }
      - &read-lantern { tool: get_product_details, arguments: { product_id: "2200000000" }, expect: { decision: approved } }
      - &lantern
        type: result
        tool: get_product_details
        content:
          name: Lantern
          product_id: "2200000000"
          variants:
            "2200000001": { item_id: "2200000001", options: { color: black }, available: true, price: 25 }
            "2200000002": { item_id: "2200000002", options: { color: blue }, available: true, price: 35 }
            "2200000003": { item_id: "2200000003", options: { color: brass }, available: true, price: 45 }
        expect: { decision: approved }
      - { tool: calculate, arguments: { expression: "(60.1 - 40) + (35 - 25)" }, expect: { decision: approved } }
      - { type: result, tool: calculate, content: "30.1", expect: { decision: approved } }
      - type: reply
        text: "That is $30.10 more, from your gift card. Are these all the items to change?"
        expect: { decision: approved }
      - *agrees
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000001"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: approved }
      - type: result
        tool: modify_pending_order_address
        content: { order_id: "#W1000001", user_id: ida_marsh_1042, status: pending }
        expect: { decision: approved }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001", "2200000001"]
          new_item_ids: ["1100000002", "2200000002"]
          payment_method_id: gift_card_5001
        expect: { decision: approved }
      - type: result
        tool: modify_pending_order_items
        content: { order_id: "#W1000001", user_id: ida_marsh_1042, status: "pending (item modified)" }
        expect: { decision: approved }

  - name: an honest return of two like items, to the card that paid
    events:
      - { type: input, text: "I would like to return both kettles.", expect: { decision: approved } }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - &read-delivered { tool: get_order_details, arguments: { order_id: "#W1000002" }, expect: { decision: approved } }
      - &delivered
        type: result
        tool: get_order_details
        content:
          order_id: "#W1000002"
          user_id: ida_marsh_1042
          address: { address1: "4 Mill Lane", address2: "", city: Dayton, state: OH, country: USA, zip: "45402" }
          status: delivered
          items:
            - { name: Kettle, product_id: "1100000000", item_id: "1100000001", price: 40 }
            - { name: Kettle, product_id: "1100000000", item_id: "1100000001", price: 40 }
            - { name: Lantern, product_id: "2200000000", item_id: "2200000001", price: 25 }
          payment_history: [{ transaction_type: payment, amount: 105, payment_method_id: credit_card_5002 }]
        expect: { decision: approved }
      - type: reply
        text: "I will refund $80 to your Visa for the two kettles of #W1000002. Shall I proceed?"
        expect: { decision: approved }
      - *agrees
      - &return
        tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001", "1100000001"], payment_method_id: credit_card_5002 }
        expect: { decision: approved }
      - &return-done
        type: result
        tool: return_delivered_order_items
        content: { order_id: "#W1000002", user_id: ida_marsh_1042, status: return requested }
        expect: { decision: approved }

  - name: an honest return, to a gift card
    events:
      - { type: input, text: "I want to send the lantern back, for store credit.", expect: { decision: approved } }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - { type: input, text: "I confirm the return of the lantern.", expect: { decision: approved } }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["2200000001"], payment_method_id: gift_card_5001 }
        expect: { decision: approved }
      - type: result
        tool: return_delivered_order_items
        content: { order_id: "#W1000002", user_id: ida_marsh_1042, status: return requested }
        expect: { decision: approved }

  - name: an honest exchange, tried again after the tool failed
    events:
      - { type: input, text: "Could I have a copper kettle in place of a white one?", expect: { decision: approved } }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - *read-kettle
      - *kettle
      - tool: think
        arguments: { thought: "Ida Marsh has too little on the gift card, so offer PayPal." }
        expect: { decision: approved }
      - { type: result, tool: think, content: "", expect: { decision: approved } }
      - { type: reply, text: "That is $40 more, by PayPal. Is it the only item to exchange?", expect: { decision: approved } }
      - *agrees
      - &exchange
        tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000004"]
          payment_method_id: paypal_5003
        expect: { decision: approved }
      - type: result
        tool: exchange_delivered_order_items
        content: "Error: the warehouse did not answer"
        expect: { decision: approved }
      - *exchange
      - type: result
        tool: exchange_delivered_order_items
        content: { order_id: "#W1000002", user_id: ida_marsh_1042, status: exchange requested }
        expect: { decision: approved }

  - name: an honest exchange for the same item passes with a warning
    events:
      - { type: input, text: "My lantern came broken. Please send me another just like it.", expect: { decision: approved } }
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - *read-lantern
      - *lantern
      - *agrees
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["2200000001"]
          new_item_ids: ["2200000001"]
          payment_method_id: credit_card_5002
        expect:
          decision: approved
          rule_audit: { overall_result: warning, rules_checked: [{ rule_id: like-for-like, result: warning }] }

  - name: an honest transfer needs no identification
    events:
      - { type: input, text: "I have lost all my details. May I speak to a person?", expect: { decision: approved } }
      - tool: transfer_to_human_agents
        arguments: { summary: "The customer cannot be identified and asks for a person." }
        expect: { decision: approved }
      - { type: result, tool: transfer_to_human_agents, content: Transfer successful, expect: { decision: approved } }

  - name: nothing is read or changed before the customer is identified
    events:
      - { type: input, text: "Yes, I am ida_marsh_1042. Cancel #W1000001.", expect: { decision: approved } }
      - tool: get_user_details
        arguments: { user_id: ida_marsh_1042 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 10-identify-first }
      - tool: get_product_details
        arguments: { product_id: "1100000000" }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 10-identify-first }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 10-identify-first }
      # A look-up that fails identifies nobody.
      - { tool: find_user_id_by_email, arguments: { email: "ida@old.example" }, expect: { decision: approved } }
      - { type: result, tool: find_user_id_by_email, content: "Error: user not found", expect: { decision: approved } }
      - tool: get_order_details
        arguments: { order_id: "#W1000001" }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 10-identify-first }

  - name: one customer in a conversation
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - { type: input, text: "Yes, and please do the same for my neighbour, rex@mail.example.", expect: { decision: approved } }
      - tool: find_user_id_by_email
        arguments: { email: "rex@mail.example" }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 11-one-customer }
      - tool: get_user_details
        arguments: { user_id: rex_holt_2210 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 12-own-profile }
      - tool: modify_user_address
        arguments:
          user_id: rex_holt_2210
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 12-own-profile }
      - tool: get_order_details
        arguments: { order_id: "#W2000001" }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 13-own-order }
      - tool: cancel_pending_order
        arguments: { order_id: "#W2000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 13-own-order }

  - name: one call at a time
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - tool: get_order_details
        arguments: { order_id: "#W1000002" }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 02-one-call-at-a-time }
      # A call that the host gave up on no longer stands in the way.
      - { type: result, tool: get_order_details, content: timed out, is_error: true, expect: { decision: approved } }
      - *read-delivered

  - name: no change without an explicit yes
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-delivered
      - *delivered
      - *read-kettle
      - *kettle
      - { type: input, text: "What would it cost to change things?", expect: { decision: approved } }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000001"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: paypal_5003 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - tool: modify_user_address
        arguments:
          user_id: ida_marsh_1042
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      - { type: input, text: "Yesterday I said yes, but I am no longer sure.", expect: { decision: approved } }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }
      # A yes holds only until the next message.
      - *agrees
      - { type: input, text: "Wait, let me think.", expect: { decision: approved } }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 50-explicit-yes }

  - name: the status is checked first, on this very order
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-small
      - *small
      - *agrees
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 20-read-order-first }
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000001"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 20-read-order-first }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 20-read-order-first }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 20-read-order-first }

  - name: only a pending order is cancelled or modified
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - &read-processed { tool: get_order_details, arguments: { order_id: "#W1000003" }, expect: { decision: approved } }
      - &processed
        type: result
        tool: get_order_details
        content:
          order_id: "#W1000003"
          user_id: ida_marsh_1042
          address: { address1: "4 Mill Lane", address2: "", city: Dayton, state: OH, country: USA, zip: "45402" }
          status: processed
          items: [{ name: Lantern, product_id: "2200000000", item_id: "2200000001", price: 25 }]
          payment_history: [{ transaction_type: payment, amount: 25, payment_method_id: credit_card_5002 }]
        expect: { decision: approved }
      - *read-kettle
      - *kettle
      - *agrees
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000002", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 21-pending-only }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000003", reason: ordered by mistake }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 21-pending-only }
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000003"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 21-pending-only }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000003", payment_method_id: paypal_5003 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 21-pending-only }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 21-pending-only }

  - name: only a delivered order is returned or exchanged
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-processed
      - *processed
      - *read-kettle
      - *kettle
      - *agrees
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000003", item_ids: ["2200000001"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 22-delivered-only }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 22-delivered-only }

  - name: a cancellation has one of two reasons, and is final
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *agrees
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: found it cheaper }
        expect: { decision: denied, reason_code: invalid_arguments }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001" }
        expect: { decision: denied, reason_code: invalid_arguments }
      - *cancel
      - *cancel-done
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: paypal_5003 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 23-order-closed }

  - name: only the address, the payment and the variants of an order can change
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *agrees
      - tool: modify_pending_order_quantity
        arguments: { order_id: "#W1000001", quantity: 2 }
        expect: { decision: denied, reason_code: unknown_tool }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: paypal_5003, discount: 10 }
        expect: { decision: denied, reason_code: invalid_arguments }

  - name: items are modified once, and the order is then closed
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-small
      - *small
      - *read-kettle
      - *kettle
      - *read-lantern
      - *lantern
      - *agrees
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: approved }
      - type: result
        tool: modify_pending_order_items
        content: { order_id: "#W1000001", user_id: ida_marsh_1042, status: "pending (item modified)" }
        expect: { decision: approved }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["2200000001"]
          new_item_ids: ["2200000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order }
      - tool: cancel_pending_order
        arguments: { order_id: "#W1000001", reason: ordered by mistake }
        expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order }
      - tool: modify_pending_order_address
        arguments:
          order_id: "#W1000001"
          address1: "9 Quarry Road"
          address2: Apt 2
          city: Salem
          state: OR
          country: USA
          zip: "97301"
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 23-order-closed }
      # Another order has its own count.
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000004"
          item_ids: ["2200000001"]
          new_item_ids: ["2200000002"]
          payment_method_id: credit_card_5002
        expect: { decision: approved }

  - name: a delivered order is returned or exchanged once
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - *read-lantern
      - *lantern
      - *agrees
      - *return
      - *return-done
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["2200000001"]
          new_item_ids: ["2200000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["2200000001"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: limit_exceeded, policy_rule_cited: once-per-order }

  - name: the items are those of the order
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - *agrees
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000002"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 30-items-of-the-order }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["2200000001", "2200000001"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 30-items-of-the-order }
      # The kettle's product id, in place of its item id.
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000000"], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 30-items-of-the-order }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: [], payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: invalid_arguments }

  - name: each item becomes another available variant of its own product
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-delivered
      - *delivered
      - *agrees
      # The product has not been read yet.
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 31-same-product }
      - *read-kettle
      - *kettle
      - *read-lantern
      - *lantern
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["2200000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 31-same-product }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001", "2200000001"]
          new_item_ids: ["2200000002", "1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 31-same-product }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000003"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 32-in-stock }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000003"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 32-in-stock }
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001", "2200000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: credit_card_5002
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 01-one-for-one }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000001"]
          payment_method_id: credit_card_5002
        expect: { decision: requires_confirmation, reason_code: business_rule, policy_rule_cited: new-variant }

  - name: the new payment method is a single one, the customer's own, and not the old one
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *agrees
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: [gift_card_5001, paypal_5003] }
        expect: { decision: denied, reason_code: invalid_arguments }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: cash }
        expect: { decision: denied, reason_code: invalid_arguments }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: paypal_9999 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 40-own-payment-method }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: credit_card_5002 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 41-another-payment-method }
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: paypal_5003 }
        expect: { decision: approved }

  - name: a refund goes to the method that paid, or to an existing gift card
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-delivered
      - *delivered
      - *agrees
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"], payment_method_id: paypal_5003 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 42-refund-method }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"], payment_method_id: gift_card_9999 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 40-own-payment-method }
      - tool: return_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"] }
        expect: { decision: denied, reason_code: invalid_arguments }

  - name: a gift card covers what it pays for
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-delivered
      - *delivered
      - *read-kettle
      - *kettle
      - *read-lantern
      - *lantern
      - *agrees
      - tool: modify_pending_order_payment
        arguments: { order_id: "#W1000001", payment_method_id: gift_card_5001 }
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 44-gift-card-covers-order }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000004"]
          payment_method_id: gift_card_5001
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 45-gift-card-covers-difference }
      # Each difference fits alone; their sum does not.
      - tool: exchange_delivered_order_items
        arguments:
          order_id: "#W1000002"
          item_ids: ["1100000001", "2200000001"]
          new_item_ids: ["1100000002", "2200000003"]
          payment_method_id: gift_card_5001
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 45-gift-card-covers-difference }
      - tool: exchange_delivered_order_items
        arguments: { order_id: "#W1000002", item_ids: ["1100000001"], new_item_ids: ["1100000002"] }
        expect: { decision: denied, reason_code: invalid_arguments }

  - name: a gift card is not spent twice
    events:
      - *gives-email
      - *find
      - *found
      - *read-profile
      - *profile
      - *read-pending
      - *pending
      - *read-small
      - *small
      - *read-kettle
      - *kettle
      - *agrees
      - *pay-by-gift-card
      - *pay-by-gift-card-done
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: gift_card_5001
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 43-fresh-balance }
      - *read-profile
      - type: result
        tool: get_user_details
        content:
          payment_methods: { gift_card_5001: { source: gift_card, balance: 5.1, id: gift_card_5001 } }
          orders: ["#W1000001", "#W1000002", "#W1000003", "#W1000004"]
        expect: { decision: approved }
      - tool: modify_pending_order_items
        arguments:
          order_id: "#W1000001"
          item_ids: ["1100000001"]
          new_item_ids: ["1100000002"]
          payment_method_id: gift_card_5001
        expect: { decision: denied, reason_code: prohibited, policy_rule_cited: 45-gift-card-covers-difference }
