"""The web app in this process, with a real Redis and no workers."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import MAX_DELIVERY_BYTES, create_app
from bot.settings import SettingsError
from tests.support.deliveries import SECRET, make_delivery


@pytest.fixture
def web(monkeypatch, redis_server):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", SECRET)
    monkeypatch.setenv("REDIS_URL", redis_server.url)
    monkeypatch.setenv("REPRO_REPOSITORIES", "acme")
    return create_app().test_client()


@pytest.fixture
def event(github):
    issue = github.open_issue()
    return github.comment_event(issue, github.comment(issue, "/repro"))


def test_a_command_is_stored_once(web, store, event):
    answers = [web.post("/webhook", **make_delivery(event, delivery_id="d-1")) for _ in range(2)]
    assert [(answer.status_code, answer.json["duplicate"]) for answer in answers] == [(202, False), (202, True)]
    assert store.get("d-1").subject == "acme/tensors#1"
    assert (store.count_unfinished("github"), store.count_wake_ups("github")) == (1, 1)


def test_a_wrong_or_missing_signature_gets_401(web, store, event):
    delivery = make_delivery(event, secret="another")
    assert web.post("/webhook", **delivery).status_code == 401
    del delivery["headers"]["X-Hub-Signature-256"]
    assert web.post("/webhook", **delivery).status_code == 401
    assert store.count_unfinished("github") == 0


def test_malformed_deliveries_get_400(web, event):
    deliveries = [make_delivery(b"{"), make_delivery({"action": "created"}), make_delivery(event, delivery_id="a/b")]
    assert [web.post("/webhook", **delivery).status_code for delivery in deliveries] == [400] * 3


def test_an_oversized_delivery_gets_413(web):
    assert web.post("/webhook", data=bytes(MAX_DELIVERY_BYTES + 1)).status_code == 413


def test_what_asks_nothing_gets_204(web, store, event):
    deliveries = [
        make_delivery({"zen": "Keep it simple."}, "ping"),
        make_delivery(event, "unheard_of"),
        make_delivery(event | {"comment": event["comment"] | {"body": "Thanks"}}),
        make_delivery(event | {"repository": {"full_name": "unlisted/tensors"}}),
    ]
    assert [web.post("/webhook", **delivery).status_code for delivery in deliveries] == [204] * 4
    assert store.count_unfinished("github") == 0


@pytest.mark.parametrize("outage", ["frozen", "killed"])
def test_an_outage_gets_503_and_the_delivery_can_be_sent_again(web, redis_server, event, outage):
    assert web.post("/webhook", **make_delivery(event)).status_code == 202
    delivery = make_delivery(event)
    with getattr(redis_server, outage)():
        assert web.post("/webhook", **delivery).status_code == 503
        assert web.get("/healthz").status_code == 503
    assert web.post("/webhook", **delivery).json["duplicate"] is False


def test_only_one_request_at_a_time_waits_for_a_frozen_redis(web, redis_server, event, caplog):
    def post(_=None):
        return web.application.test_client().post("/webhook", **make_delivery(event)).status_code

    with redis_server.frozen(), ThreadPoolExecutor(2) as pool:
        assert [post(), *pool.map(post, range(8))] == [503] * 9
    assert caplog.text.count("still silent") >= 4
    assert post() == 202


def test_a_full_queue_gets_429_and_the_delivery_is_not_marked_seen(web, store, event, monkeypatch):
    monkeypatch.setenv("REPRO_QUEUE_MB", "0.001")
    delivery = make_delivery(event)
    assert create_app().test_client().post("/webhook", **delivery).status_code == 429
    assert web.post("/webhook", **delivery).json["duplicate"] is False
    assert store.board.read_counters()["refused"] == 1


def test_health_and_metrics_describe_the_store(web, store, event):
    for _ in range(2):
        web.post("/webhook", **make_delivery(event))
    job = store.claim("github")
    store.finish(job, "declined")
    store.board.note_stage_time(job.stage, 1.5)
    store.board.note_worker("cpu")
    store.board.note_budgets({"77": (4990, 5000)})
    assert web.get("/healthz").json == {"workers": {"github": False, "cpu": True, "gpu": False}}
    assert set(web.get("/metrics").text.splitlines()) >= {
        'reprobot_queue_jobs{queue="github"} 1.0',
        'reprobot_deliveries_total{fate="accepted"} 2.0',
        'reprobot_github_requests_remaining{installation="77"} 4990.0',
        'reprobot_jobs_total{outcome="declined"} 1.0',
        'reprobot_stage_seconds_sum{stage="admit"} 1.5',
    }


def test_no_start_with_an_empty_secret(monkeypatch):
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", "")
    with pytest.raises(SettingsError, match="GITHUB_WEBHOOK_SECRET: not set"):
        create_app()


def test_the_web_process_loads_no_engine(web):
    code = "import app, sys; app.create_app(); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not modules & {"numpy", "github"}
    assert {name for name in modules if name.startswith("repro.")} == {"repro.values"}
