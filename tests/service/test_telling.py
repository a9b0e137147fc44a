"""Notifications, metrics, traces and logs, and that no personal value is in any."""

import base64
import json
import subprocess

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from served import eventually
from shop import ANA, EMAIL, POLICY, READ, Peer, check, refund
from standardwebhooks import Webhook, WebhookVerificationError

SECRETS = ["whsec_" + base64.b64encode(bytes([byte]) * 32).decode() for byte in range(3)]
SIGNING = {"TOOLBOOTH_WEBHOOK_SECRET": " ".join(SECRETS[:2])}
PERSONAL = {"principal": ANA | {"id": EMAIL}, "session": EMAIL}
TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"


def announced(request):
    return Webhook(SECRETS[0]).verify(request.body, request.headers)["data"]["approval_id"]


def test_a_ticket_is_announced_signed_and_without_personal_values(serve):
    with Peer() as receiver, Peer() as slack:
        flags = [
            "--webhook-url",
            receiver.url,
            "--slack-url",
            slack.url,
            "--public-url",
            "https://booth.example/",
        ]
        backend = serve(POLICY.replace("BR-1", '"<!here>"'), *flags, env=SIGNING).as_("backend")
        id = check(backend, refund(note=EMAIL), **PERSONAL)["approval_id"]
        webhook, chat = receiver.next(), slack.next()
        check(backend, {"type": "input", "text": f"Please erase all my personal data. {EMAIL}"}, **PERSONAL)
        later = receiver.next(), slack.next()
    link = f"https://booth.example/console/tickets/{id}"
    event = Webhook(SECRETS[1]).verify(webhook.body, webhook.headers)
    assert (event["type"], event["data"]["tool"], event["data"]["url"]) == (
        "approval.created",
        "refund",
        link,
    )
    assert announced(webhook) == id
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRETS[2]).verify(webhook.body, webhook.headers)
    expected = f"A call of `refund` waits for review: `business_rule`, `&lt;!here&gt;`. <{link}|Open {id}>"
    assert json.loads(chat.body)["text"] == expected
    assert json.loads(later[0].body)["data"]["due_at"] and b"data-subject request" in later[1].body
    assert not [request for request in (webhook, chat, *later) if b"keller" in request.body]


def test_what_failed_or_came_meanwhile_is_sent_after_a_restart(serve):
    with Peer(lambda request: 500) as receiver:
        flags = ["--webhook-url", f"{receiver.url}/secret-path"]
        first = serve(POLICY, *flags, env=SIGNING)
        ids = [check(first.as_("backend"), refund(), principal=ANA)["approval_id"]]
        failed = receiver.next()
        first.stop()
        event = json.dumps(refund(9001) | {"principal": ANA})
        ids.append(
            json.loads(
                subprocess.run(first.command("check"), input=event.encode(), capture_output=True).stdout
            )["approval_id"]
        )
        receiver.answer = lambda request: 204
        serve(POLICY, *flags, env=SIGNING, store=first.store)
        taken = (request for request in iter(receiver.next, None) if request.status == 204)
        delivered = [next(taken), next(taken)]
    assert list(map(announced, delivered)) == ids
    assert delivered[0].headers["webhook-id"] == failed.headers["webhook-id"]
    assert first.logged("will be retried") and "secret-path" not in first.log()


def test_several_nodes_announce_each_new_ticket_once(serve):
    earlier = serve(POLICY)
    key = earlier.key("shop", "backend")
    check(earlier.client(key), refund(8000), principal=ANA)
    with Peer() as receiver:
        nodes = [
            serve(POLICY, "--webhook-url", receiver.url, env=SIGNING, store=earlier.store) for _ in range(3)
        ]
        clients = [node.client(key) for node in nodes]
        ids = [check(clients[n % 3], refund(9000 + n // 2), principal=ANA)["approval_id"] for n in range(24)]
        assert [announced(receiver.next()) for _ in range(12)] == ids[::2]
        assert [node.stop() for node in nodes] == [0] * 3
        assert receiver.requests.empty()


def test_metrics_logs_and_traces_tell_of_each_verdict(serve):
    with Peer() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-team=blue"}
        server = serve(POLICY, "--log-level", "debug", env=env)
        backend = server.as_("backend")
        joined = backend.post(
            "/v1/check", json={"tool": "wipe"} | PERSONAL, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"}
        ).json()
        held = check(backend, refund(note=EMAIL), trace_id=TRACE, **PERSONAL)
        check(backend, READ, trace_id=f"00-{TRACE}-{PARENT}-00", **PERSONAL)
        check(backend, {"tool": EMAIL}, trace_id=EMAIL, **PERSONAL)
        check(backend, {"tool": "wipe", EMAIL: 1})
        backend.get(f"/v1/approvals/{EMAIL}?wait={EMAIL}")
        backend.get(f"/{EMAIL}")
        metrics = server.as_("monitor").get("/metrics").text
        assert server.stop() == 0
    exports = list(collector.requests.queue)

    samples = [sample for family in text_string_to_metric_families(metrics) for sample in family.samples]

    def total(name, **labels):
        return sum(
            it.value
            for it in samples
            if it.name == f"toolbooth_{name}" and labels.items() <= it.labels.items()
        )

    assert total("verdicts_total") == total("verdict_seconds_count") == 5
    assert total("verdicts_total", type="call", decision="denied", reason_code="prohibited") == 1
    assert total("rule_stops_total", rule="no-wipe") == total("pending_tickets") == total("store_up") == 1
    assert total("request_seconds_count", route="/v1/check", status="200") == 5

    [denied, *_], [waiting] = server.logged("denied"), server.logged("held")
    assert (
        denied.items() >= {"level": "WARN", "id": joined["id"], "rule": "no-wipe", "trace_id": TRACE}.items()
    )
    assert (waiting["level"], waiting["approval_id"]) == ("WARN", held["approval_id"])

    assert {(export.path, export.headers["x-team"]) for export in exports} == {("/v1/traces", "blue")}
    batches = [
        batch for it in exports for batch in ExportTraceServiceRequest.FromString(it.body).resource_spans
    ]
    spans = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
    attributes = {
        each.key: each.value.string_value for each in [*spans[0].attributes, *batches[0].resource.attributes]
    }
    # The caller did not sample the third.
    assert [span.trace_id.hex() == TRACE for span in spans] == [True, True, False, False]
    assert (spans[0].name, spans[0].parent_span_id.hex()) == ("check call", PARENT)
    expected = {"service.name": "toolbooth", "gen_ai.tool.name": "wipe", "toolbooth.verdict.id": joined["id"]}
    assert attributes.items() >= expected.items()

    assert "keller" not in metrics + server.log() + str(batches)


def test_a_collector_that_fails_is_logged(serve):
    with Peer(lambda request: 400) as collector:
        server = serve(POLICY, "--otlp-endpoint", collector.url, env={"OTEL_BSP_SCHEDULE_DELAY": "20"})
        assert check(server.as_("backend"), principal=ANA)["decision"] == "approved"
        eventually(lambda: server.logged("cannot export spans"))
