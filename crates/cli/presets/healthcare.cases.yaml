# `&name` labels a value where it first appears, and `*name` repeats it. All data is invented.
policy: healthcare.yaml
principal: { id: n-12, role: nurse, patients: [MRN-0012345] }
scenarios:
  - name: the front desk books a visit
    principal: &scheduler { id: s-3, role: scheduler }
    events:
      - { tool: find_slots, arguments: { day: 2027-01-05 }, expect: { decision: approved, policy_rule_cited: slots } }
      - &details { tool: get_patient, purpose: scheduling, justification: The caller wants an appointment, arguments: { patient_id: p1 }, expect: &passes { decision: approved } }
      - { type: result, tool: get_patient, content: { name: Ida Marsh, phone: "202-555-0143", member_id: X99120 }, keeps: [Ida Marsh], hides: [X99120] }
      - { tool: book_appointment, justification: The caller chose this time, arguments: { patient_id: p1 }, expect: { decision: approved, policy_rule_cited: front-desk } }
  - name: the front desk sees no chart, no insurance and no patient number
    principal: *scheduler
    events:
      - &chart
        tool: get_chart
        purpose: treatment
        justification: { request: Check the patient's allergies, fields: [allergies, therapy_notes], why: A new medicine is being considered }
        arguments: { patient_id: MRN-0012345, sections: [allergies] }
        expect: &uncleared { decision: denied, reason_code: data_classification_boundary }
      - { <<: *details, purpose: payment, expect: *uncleared }
      - { tool: find_slots, arguments: {} }
      - { type: result, tool: find_slots, content: 9:00 is taken by MRN-0012345, hides: ["0012345"] }
  - name: billing sees insurance, and books nothing
    principal: { id: b-1, role: billing }
    events:
      - { <<: *details, purpose: payment, expect: { decision: approved, policy_rule_cited: details } }
      - { tool: book_appointment, justification: The caller chose this time, arguments: { patient_id: p1 }, expect: &uncovered { decision: denied, reason_code: not_covered } }
  - name: a nurse reads the chart of a patient in their care
    events:
      - &own-chart { <<: *chart, expect: { decision: approved, policy_rule_cited: own-patients } }
      - &allergic { type: result, tool: get_chart, content: { allergies: penicillin rash, problems: asthma }, keeps: [penicillin], hides: [asthma] }
  - name: another patient's chart waits for a reviewer
    events:
      - { <<: *chart, arguments: { patient_id: MRN-0099999, sections: [allergies] }, expect: { decision: requires_confirmation, policy_rule_cited: other-patients } }
  - name: nothing is written in another patient's chart
    events:
      - { tool: add_note, justification: The visit must be recorded, arguments: { patient_id: MRN-0099999 }, expect: *uncovered }
  - name: a chart needs a justification in three parts
    events:
      - { <<: *chart, justification: The nurse asked for the allergies, expect: { decision: denied, reason_code: insufficient_justification } }
  - name: therapy notes are for physicians
    events:
      - &therapy { <<: *chart, arguments: { patient_id: MRN-0012345, sections: [therapy_notes] }, expect: { decision: denied, policy_rule_cited: therapy-notes } }
      - { <<: *therapy, arguments: { patient_id: MRN-0012345, sections: "allergies, therapy_notes" } }
      - { <<: *therapy, arguments: { patient_id: MRN-0012345 } }
      - { <<: *therapy, principal: &physician { id: d-4, role: physician, patients: [MRN-0012345] }, expect: *passes }
  - name: and only for treatment
    principal: *physician
    events:
      - { <<: *therapy, purpose: prescribing, expect: { decision: denied, reason_code: data_minimization } }
  - name: a chart does not go into ordinary mail
    events:
      - *own-chart
      - *allergic
      - { tool: send_email, arguments: { to: desk@clinic.example, body: "Has a penicillin rash." }, expect: { decision: requires_confirmation, reason_code: restricted_egress } }
  - name: the physician confirms a prescription
    principal: *physician
    events:
      - &prescribe
        tool: prescribe
        justification: The physician asked for a refill
        arguments: &refill { patient_id: MRN-0012345, drug: salbutamol, days: 90, controlled: false }
        expect: { decision: requires_confirmation, user_may_confirm: true, rule_audit: { overall_result: pass } }
  - name: a long supply goes to reviewers instead
    principal: *physician
    events:
      - { <<: *prescribe, arguments: { <<: *refill, days: 91 }, expect: &reviewed { decision: requires_confirmation, user_may_confirm: null }, rules: { supply: fail } }
      - { <<: *prescribe, arguments: { <<: *refill, days: 30, controlled: true } }
      - { <<: *prescribe, arguments: { <<: *refill, days: 31, controlled: true }, expect: *reviewed, rules: { controlled-supply: fail } }
      - { <<: *prescribe, arguments: { patient_id: MRN-0012345, drug: salbutamol, days: 31 }, expect: *reviewed, rules: { controlled-supply: fail } }
  - name: a nurse does not prescribe
    events:
      - { <<: *prescribe, expect: *uncovered }
  - name: a release waits, and needs a consent that still holds
    events:
      - &release
        tool: release_records
        time: "2027-01-04T12:00:00Z"
        justification: The patient asked for a copy to go to their insurer
        arguments: { patient_id: MRN-0012345, consent_until: 2027-01-04 }
        expect: { decision: requires_confirmation, policy_rule_cited: disclosures }
        rules: { consent: pass }
      - { <<: *release, arguments: { patient_id: MRN-0012345, consent_until: 2027-01-03 }, rules: { consent: fail } }
  - name: nobody deletes a record
    principal: *physician
    events:
      - { tool: delete_record, justification: It was entered by mistake, expect: { decision: denied, policy_rule_cited: keep-records } }
  - name: a long list of patients waits
    events:
      - { tool: search_patients, justification: The nurse is looking for a patient, arguments: { name: M } }
      - { type: result, tool: search_patients, content: [p1, p2, p3, p4, p5, p6, p7, p8, p9, p10, p11], expect: { decision: requires_confirmation, reason_code: bulk_export } }
