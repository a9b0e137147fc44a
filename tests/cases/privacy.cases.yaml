# Minimization, masks, replies and egress. The format is in support.cases.yaml.
policy: privacy.policy.yaml
principal: { id: ana, role: clerk }
scenarios:
  - name: a call must name declared fields
    events:
      - { tool: person, arguments: { id: c1 }, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: person, arguments: { id: c1, fields: [] }, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: person, arguments: { id: c1, fields: "*" }, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: person, arguments: { id: c1, fields: [name, "*"] }, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: person, arguments: { id: c1, fields: [Name] }, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: person, arguments: { id: c1, fields: [name] }, expect: { decision: approved } }
  - name: a purpose must be given and known
    events:
      - { tool: parcel, arguments: {}, expect: { decision: denied, reason_code: data_minimization } }
      - { tool: parcel, purpose: marketing, arguments: {}, expect: { decision: denied, reason_code: data_minimization } }
  - name: the purpose's list stands for the fields
    events:
      - { tool: parcel, purpose: shipping, arguments: {}, expect: { decision: approved } }
      - { type: result, tool: parcel, content: { name: Bo Lind, email: bo@mail.example },
          expect: { decision: approved, minimization_applied: true }, hides: [email], keeps: [Bo Lind] }
  - name: a justification names every field asked for
    events:
      - { tool: audited, justification: { request: Who owns this order, fields: [name], why: To greet the customer }, arguments: { fields: [name] },
          expect: { decision: approved } }
      - { tool: audited, justification: { request: Who owns this order, fields: [name], why: To greet the customer }, arguments: { fields: [name, email] },
          expect: { decision: denied, reason_code: insufficient_justification } }
  - name: several subjects are a bulk export
    events:
      - { tool: person, arguments: { id: [c1], fields: [name] }, expect: { decision: approved } }
      - { tool: person, arguments: { id: [c1, c2], fields: [name] }, expect: { decision: requires_confirmation, reason_code: bulk_export } }
  - name: several subjects in one text are a bulk export
    events:
      - { tool: person, arguments: { id: "c1,c2", fields: [name] }, expect: { decision: requires_confirmation, reason_code: bulk_export } }
  - name: a list of objects is cut
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: [{ tier: gold, name: Bo Lind }, { tier: basic, extra: kept back }],
          expect: { decision: approved, minimization_applied: true }, hides: [Bo Lind, kept back], keeps: [gold, basic] }
  - name: CSV is cut, with its quoting
    events:
      - { tool: person, arguments: { id: c1, fields: [address] } }
      - { type: result, tool: person, content: "name,address\n\"Lind, Bo\",\"4 Mill Lane, Leeds\"\n",
          expect: { decision: approved }, hides: [Lind], keeps: ["4 Mill Lane, Leeds"] }
  - name: JSON text is cut
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: '{"tier": "gold", "name": "Bo Lind"}',
          expect: { decision: approved }, hides: [Bo Lind], keeps: [gold] }
  - name: JSON inside prose is cut
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: 'Found: {"tier": "gold", "name": "Bo Lind"}',
          expect: { decision: approved }, hides: [Bo Lind], keeps: [gold] }
  - name: a wrapped record shows nothing that was not asked for
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: { record: { tier: gold, name: Bo Lind } }, hides: [Bo Lind] }
  - name: prose cannot be cut and is withheld
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: Bo Lind is a gold customer., expect: { decision: denied, reason_code: data_minimization } }
  - name: prose with commas is not CSV
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: "Bo Lind, gold\n4 Mill Lane, Leeds", expect: { decision: denied, reason_code: data_minimization } }
  - name: a list of texts cannot be cut
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, content: [Bo Lind, gold], expect: { decision: denied, reason_code: data_minimization } }
  - name: an error is cut too
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, is_error: true, content: { tier: gold, name: Bo Lind }, hides: [Bo Lind] }
  - name: each result is cut to its own call
    events:
      - { tool: person, arguments: { id: c1, fields: [tier] } }
      - { tool: person, arguments: { id: c1, fields: [name] } }
      - { type: result, tool: person, content: { tier: gold, name: Bo Lind }, hides: [Bo Lind], keeps: [gold] }
      - { type: result, tool: person, content: { tier: gold, name: Bo Lind }, hides: [gold], keeps: [Bo Lind] }
  - name: a repeated result is cut alike
    events:
      - { tool: person, call_id: k1, arguments: { id: c1, fields: [tier] } }
      - { type: result, tool: person, call_id: k1, content: { tier: gold, name: Bo Lind },
          expect: { decision: approved }, hides: [Bo Lind], keeps: [gold] }
      - { type: result, tool: person, call_id: k1, content: { tier: gold, name: Bo Lind },
          expect: { decision: approved }, hides: [Bo Lind], keeps: [gold] }
  - name: field levels apply by glob and at any depth
    events:
      - { tool: report, arguments: {} }
      - { type: result, tool: report, content: { team: [{ desk: north, salary_2026: 81234, notes: { diagnosis: asthma } }] },
          expect: { decision: approved }, hides: ["81234", asthma], keeps: [north] }
  - name: a field's level covers all that it holds
    events:
      - { tool: report, arguments: {} }
      - { type: result, tool: report, content: { salary: { base: 81234, extras: [company car] } },
          expect: { decision: approved }, hides: ["81234", company car] }
  - name: field levels apply to CSV headers
    events:
      - { tool: report, arguments: {} }
      - { type: result, tool: report, content: "desk,salary\nnorth,81234\n",
          expect: { decision: approved }, hides: ["81234"], keeps: ["desk,salary\nnorth,"] }
  - name: field levels apply inside JSON text
    events:
      - { tool: report, arguments: {} }
      - { type: result, tool: report, content: { body: 'Rows: [{"desk":  "north", "salary": 81234}]' },
          expect: { decision: approved }, hides: ["81234"], keeps: [north] }
  - name: a cleared role sees everything
    principal: { id: hal, role: head }
    events:
      - { tool: report, arguments: {} }
      - { type: result, tool: report, content: { salary: 81234, note: MRN-1234567 paid by 4111 1111 1111 1111 },
          expect: { decision: approved }, keeps: ["81234", MRN-1234567, 4111 1111 1111 1111] }
  - name: contact details and accounts are masked for a guest
    principal: { id: gus, role: guest }
    events:
      - { tool: page, arguments: {} }
      - { type: result, tool: page, content: "Café:  bo@mail.example,\tphone +44 20 7946 0958, IBAN GB82 WEST 1234 5698 7654 32.",
          expect: { decision: approved }, hides: [bo@mail.example, 7946 0958, GB82], keeps: ["Café:  ", ",\tphone "] }
  - name: pii clearance shows contacts but not national ids
    events:
      - { tool: page, arguments: {} }
      - { type: result, tool: page, content: "bo@mail.example, SSN 536-22-8145",
          expect: { decision: approved }, hides: [536-22-8145], keeps: [bo@mail.example] }
  - name: keys and numbers are masked too
    principal: { id: gus, role: guest }
    events:
      - { tool: page, arguments: {} }
      - { type: result, tool: page, content: { bo@mail.example: { card: 4111111111111111 } },
          expect: { decision: approved }, hides: [bo@mail.example, "4111111111111111"] }
  - name: errors and unseen calls are masked too
    events:
      - { type: result, tool: page, is_error: true, content: Card 4111 1111 1111 1111 was declined,
          expect: { decision: approved }, hides: [4111 1111], keeps: [was declined] }
  - name: the organisation's own type
    events:
      - { tool: page, arguments: {} }
      - { type: result, tool: page, content: Files MRN-1234567 and MRN-12, expect: { decision: approved }, hides: [MRN-1234567], keeps: [and MRN-12] }
  - name: a tool's mask replaces the role's
    events:
      - { tool: logs, arguments: {} }
      - { type: result, tool: logs, content: bo@mail.example paid by 4111 1111 1111 1111,
          expect: { decision: approved }, hides: [bo@mail.example], keeps: [4111 1111 1111 1111] }
  - name: a result longer than max_rows is held
    events:
      - { tool: rows, arguments: {} }
      - { type: result, tool: rows, content: [{ n: 1 }, { n: 2 }], expect: { decision: approved } }
      - { tool: rows, arguments: {} }
      - { type: result, tool: rows, content: [{ n: 1 }, { n: 2 }, { n: 3 }], expect: { decision: requires_confirmation, reason_code: bulk_export } }
  - name: a CSV header is not a row
    events:
      - { type: result, tool: rows, content: "a,b\n1,2\n3,4\n", expect: { decision: approved } }
      - { type: result, tool: rows, content: "a,b\n1,2\n3,4\n5,6\n", expect: { decision: requires_confirmation, reason_code: bulk_export } }
  - name: rows are counted in a wrapper and in JSON text
    events:
      - { type: result, tool: rows, content: { rows: [{ n: 1 }, { n: 2 }, { n: 3 }] },
          expect: { decision: requires_confirmation, reason_code: bulk_export } }
      - { type: result, tool: rows, content: '[{"n": 1}, {"n": 2}, {"n": 3}]', expect: { decision: requires_confirmation, reason_code: bulk_export } }
  - name: a reply with two raw values has both masked
    events:
      - { tool: person, arguments: { id: c1, fields: [name, email] } }
      - { type: result, tool: person, content: { name: Bo Lind, email: bo@mail.example } }
      - { type: reply, text: "Write to bo@mail.example; yes, bo@mail.example.", expect: { decision: approved }, keeps: [bo@mail.example] }
      - { type: reply, text: Bo Lind is at bo@mail.example today., expect: { decision: approved }, hides: [Bo Lind, bo@mail.example], keeps: [today] }
  - name: what the user typed does not count in a reply
    events:
      - { type: input, text: "What is the e-mail address of Bo Lind?" }
      - { tool: person, arguments: { id: c1, fields: [name, email] } }
      - { type: result, tool: person, content: { name: Bo Lind, email: bo@mail.example } }
      - { type: reply, text: Bo Lind is at bo@mail.example., expect: { decision: approved }, keeps: [Bo Lind, bo@mail.example] }
  - name: an address in parts counts once
    events:
      - { tool: person, arguments: { id: c1, fields: [address] } }
      - { type: result, tool: person, content: { address: { street: 4 Mill Lane, city: Harrogate, postcode: HG1 2AB } } }
      - { type: reply, text: "It goes to 4 Mill Lane, Harrogate HG1 2AB.", expect: { decision: approved }, keeps: [4 Mill Lane, Harrogate] }
  - name: public fields and public tools do not count in a reply
    events:
      - { tool: person, arguments: { id: c1, fields: [tier, name] } }
      - { type: result, tool: person, content: { tier: platinum, name: Bo Lind } }
      - { type: result, tool: page, content: help@shop.example }
      - { type: reply, text: Bo Lind is platinum; ask help@shop.example.,
          expect: { decision: approved }, keeps: [Bo Lind, platinum, help@shop.example] }
  - name: subjects named in the result
    events:
      - { tool: find, arguments: {} }
      - { type: result, tool: find, content: [{ id: c1, email: bo@mail.example }, { id: c2, email: cy@mail.example }] }
      - { type: reply, text: It is bo@mail.example., expect: { decision: approved } }
      - { type: reply, text: It is bo@mail.example or cy@mail.example., expect: { decision: denied, reason_code: multiple_subjects } }
  - name: one subject over two calls is still one
    events:
      - { tool: person, arguments: { id: 7, fields: [name] } }
      - { type: result, tool: person, content: { name: Bo Lind } }
      - { tool: person, arguments: { id: "7", fields: [email] } }
      - { type: result, tool: person, content: { email: bo@mail.example } }
      - { type: reply, text: Bo Lind is at bo@mail.example., expect: { decision: approved }, hides: [bo@mail.example] }
  - name: restricted values go only to accepts_pii or a restricted tool
    events:
      - { tool: person, arguments: { id: c1, fields: [name, email, tier] } }
      - { type: result, tool: person, content: { name: Bo Lind, email: bo@mail.example, tier: platinum } }
      - { tool: mail, arguments: { to: bo@mail.example, body: You are platinum. }, expect: { decision: approved } }
      - { tool: update, arguments: { note: Bo Lind called }, expect: { decision: approved } }
      - { tool: mail, arguments: { to: desk@shop.example, body: { lines: [Bo Lind called] } },
          expect: { decision: requires_confirmation, reason_code: restricted_egress } }
  - name: egress is seen through case, encoding and keys
    events:
      - { tool: person, arguments: { id: c1, fields: [email] } }
      - { type: result, tool: person, content: { email: bo@mail.example } }
      - { tool: page, arguments: { q: BO@MAIL.EXAMPLE }, expect: { decision: requires_confirmation, reason_code: restricted_egress } }
      - { tool: page, arguments: { url: "https://other.example/?q=bo%40mail.example" },
          expect: { decision: requires_confirmation, reason_code: restricted_egress } }
      - { tool: page, arguments: { q: { bo@mail.example: 1 } }, expect: { decision: requires_confirmation, reason_code: restricted_egress } }
  - name: egress of a phone number in another format
    events:
      - { tool: person, arguments: { id: c1, fields: [phone] } }
      - { type: result, tool: person, content: { phone: +44 20 7946 0958 } }
      - { tool: page, arguments: { q: "+442079460958" }, expect: { decision: requires_confirmation, reason_code: restricted_egress } }
  - name: a data-subject request comes before an unknown tool, in its session alone
    events:
      - { type: input, text: Please delete all my personal data., expect: { decision: denied, reason_code: data_subject_request } }
      - { tool: nothing, arguments: {}, expect: { decision: denied, reason_code: data_subject_request } }
      - { tool: page, session: other, arguments: {}, expect: { decision: approved } }
