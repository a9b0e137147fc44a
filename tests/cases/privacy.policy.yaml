# Minimization, masks and replies. Flow control is off, so that only privacy decides.
flow: "off"
justification: optional

roles:
  guest: {}
  clerk: { clearance: [pii] }
  head: { clearance: [pii, phi, sensitive] }

tools:
  person:
    effect: read
    access_level: pii
    subject: id
    field_selector: fields
    fields: { tier: public, name: pii, email: pii, phone: pii, address: pii, card: sensitive }
  parcel: { effect: read, access_level: pii, fields: { name: pii, address: pii, email: pii }, purposes: { shipping: [name, address] } }
  audited: { effect: read, access_level: pii, justification: structured, field_selector: fields, fields: { name: pii, email: pii } }
  find: { effect: read, access_level: pii, subject: result.id, fields: { id: public } }
  report: { effect: read, fields: { "salary*": sensitive, diagnosis: phi } }
  page: { effect: read }
  logs: { effect: read, mask: [email] }
  rows: { effect: read, max_rows: 2 }
  mail: { accepts_pii: [to] }
  update: { access_level: pii }

rules:
  - { id: all, action: allow, tools: ["*"] }

privacy:
  types: [{ name: patient_number, regex: 'MRN-\d{7}', level: phi }]
