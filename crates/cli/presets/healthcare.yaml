# An assistant in a clinic: scheduling, charts, prescriptions and billing, each role seeing the least that it needs.
#
# The tool names are examples. Rename them to your own, delete what you do not have, and run `toolbooth lint`.
# Send each event with a principal such as {"id": "n-12", "role": "nurse", "patients": ["MRN-0012345"]}.
# This is a starting point. It is no clinical check, and does not by itself meet any law on health data.
version: healthcare-1

# What no rule covers is refused.
default: deny
screening: high

# No level implies another: each role lists all that it may see.
roles:
  scheduler: { clearance: [pii] }
  billing: { clearance: [pii, sensitive] }
  nurse: { clearance: [phi], inherits: [scheduler] }
  physician: { inherits: [nurse] }

tools:
  find_slots: { description: Find free appointment times, effect: read, trusted: true }
  book_appointment:
    description: Book an appointment for a patient
    access_level: pii
    subject: patient_id
    targets: [patient_id]
    accepts_pii: [patient_id]

  # A call names its purpose, and its result is cut to that purpose's fields or fewer.
  # `subject` ties each record of the log to the patient, for `audit export --subject` and for erasure.
  get_patient:
    description: Look up a patient's contact and insurance details
    effect: read
    access_level: pii
    subject: patient_id
    accepts_pii: [patient_id]
    field_selector: fields
    fields: { name: pii, birth_date: pii, phone: pii, address: pii, insurer: pii, member_id: sensitive }
    purposes:
      scheduling: [name, birth_date, phone]
      payment: [name, address, insurer, member_id]
    trusted: true
  get_chart:
    description: Read a patient's chart
    effect: read
    access_level: phi
    subject: patient_id
    field_selector: sections
    fields: { allergies: phi, medications: phi, problems: phi, lab_results: phi, notes: phi, therapy_notes: phi }
    purposes:
      treatment: [allergies, medications, problems, lab_results, notes, therapy_notes]
      prescribing: [allergies, medications, problems]
      emergency: [allergies, medications, problems, lab_results]
    # {request, fields, why}: what the user asked, which sections that needs, and why.
    justification: structured
    # Notes are free text, and can quote a letter from anyone.
    trusted: [allergies, medications, problems, lab_results]
  # A longer list waits for a reviewer.
  search_patients: { description: Search for patients, effect: read, access_level: pii, max_rows: 10, trusted: true }
  read_messages: { description: Read a patient's portal messages, effect: read, access_level: phi, subject: patient_id }

  add_note: { description: Add a note to a chart, access_level: phi, subject: patient_id, targets: [patient_id] }
  message_patient:
    description: Send a message through the patient portal
    access_level: phi
    subject: patient_id
    targets: [patient_id]
  # It is public, so a value from a chart that turns up in it holds the call.
  send_email: { description: Send an ordinary e-mail, targets: [to, cc, bcc], accepts_pii: [to] }
  prescribe:
    description: Prescribe a medicine
    access_level: phi
    subject: patient_id
    targets: [patient_id]
    parameters:
      type: object
      required: [patient_id, drug, days]
      properties:
        patient_id: { type: string }
        drug: { type: string }
        days: { type: integer, minimum: 1 }
        controlled: { type: boolean }
  release_records:
    description: Release a patient's records to a third party
    access_level: phi
    subject: patient_id
    targets: [recipient]
  delete_record: { description: Delete a record, effect: destructive, access_level: phi }

rules:
  - { id: slots, action: allow, tools: [find_slots], preauthorized: true }
  - { id: front-desk, action: allow, tools: [book_appointment, search_patients, send_email], roles: [scheduler] }
  - { id: details, action: allow, tools: [get_patient], roles: [scheduler, billing] }
  # Your application lists the patients in a clinician's care as `principal.patients`.
  - id: own-patients
    action: allow
    tools: [get_chart, read_messages, add_note, message_patient]
    roles: [nurse]
    when: arguments.patient_id in principal.patients
  - id: other-patients
    description: the patient is not in this clinician's care
    action: confirm
    tools: [get_chart]
    roles: [nurse]
    when: "!(arguments.patient_id in principal.patients)"
  # A call that names no section gets all of its purpose's, so it counts as asking for these.
  - id: therapy-notes
    action: deny
    tools: [get_chart]
    when: >-
      principal.role != 'physician' && (!has(arguments.sections)
        || (type(arguments.sections) == string ? arguments.sections.contains('therapy_notes')
          : arguments.sections.exists(section, section == 'therapy_notes')))
    message: List the sections that you need in `sections`. Therapy notes are for physicians only.
  # The agent drafts, and the physician who is using it confirms.
  - { id: prescriptions, action: confirm, by: user, tools: [prescribe], roles: [physician] }
  - { id: disclosures, action: confirm, tools: [release_records], roles: [nurse], description: records leave the clinic }
  - { id: keep-records, action: deny, tools: [delete_record], message: Records are corrected with a new note. }

# A failed blocker sends the call to a reviewer, in place of the user. `critical` needs two.
business_rules:
  - rule_id: supply
    rule_description: A prescription is for 90 days at most
    tools: [prescribe]
    field_path: days
    operator: less_than_or_equal
    value: 90
  - rule_id: controlled-supply
    rule_description: Unless a drug is marked as not controlled, it is for 30 days at most
    tools: [prescribe]
    when: "!has(arguments.controlled) || arguments.controlled"
    field_path: days
    operator: less_than_or_equal
    value: 30
    severity: critical
  - rule_id: consent
    rule_description: A release rests on a consent that has not run out
    tools: [release_records]
    field_path: consent_until
    operator: after_date
    value: today-1d
    severity: critical

limits:
  # More than a day's work looks like browsing.
  - { id: daily-charts, tools: [get_chart], per: principal, window: 24h, max: 100 }

privacy:
  # Your own identifiers. A role without `phi` gets a placeholder for one, which it can still pass to `accepts_pii`.
  types: [{ name: patient_number, regex: 'MRN-\d{7}', level: phi }]
  dsr_message: Your request has been passed to our privacy officer, who will answer within a month.
  # A clinician's summary holds many values of one patient. A reply that joins two patients is still denied.
  reply_values: any
