import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import RedisError

from tests.support.waiting import wait_until
from workers.broker import make_celery, sweep
from workers.job import Job, Stage
from workers.store import JobStore, LeaseLostError


def add(store, job_id="a", subject=None, **fields):
    return store.add(Job(id=job_id, subject=subject or job_id, order="1", **fields)).is_new


def with_settings(store, **changes):
    return JobStore(store.settings.model_copy(update=changes))


def test_one_of_many_simultaneous_copies_is_stored(store):
    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(lambda _: add(store), range(32))) == 1
    assert store.count_unfinished("github") == 1


def test_a_finished_job_is_kept_for_a_time_and_not_run_again(store, redis_server):
    add(store)
    store.finish(store.claim("github"), "reproduced")
    assert not add(store)
    assert store.claim("github") is None
    assert 13 < redis_server.client.ttl("reprobot:job:a") / 86400 <= 14
    assert store.board.read_counters() == {"outcome:reproduced": 1}


def test_jobs_survive_a_crash_of_redis(store, redis_server):
    add(store)
    with redis_server.killed():
        pass
    assert store.claim("github").id == "a"


def test_jobs_run_in_order_but_one_per_subject(store):
    for job_id, subject in [("c", "x"), ("b", "x"), ("a", "y")]:
        add(store, job_id, subject)
    first = store.claim("github")
    assert (first.id, store.claim("github").id, store.claim("github")) == ("c", "a", None)
    store.advance(first, Stage.EXPERIMENT, "cpu")
    assert (store.claim("github").id, store.claim("cpu").id) == ("b", "c")


def test_an_expired_lease_passes_on_and_its_holder_can_change_nothing(store):
    add(store)
    lost = with_settings(store, repro_lease_seconds=0.05).claim("github")
    taken = wait_until(lambda: store.claim("github"))
    with pytest.raises(LeaseLostError):
        store.renew(lost)
    with pytest.raises(LeaseLostError):
        store.finish(lost, "error")
    assert (taken.attempts, store.get("a")) == (2, taken)


def test_a_postponed_job_waits_without_using_an_attempt(store):
    add(store)
    store.postpone(store.claim("github"), 100, "rate limit", crashed=False)
    assert store.claim("github") is None
    assert (store.get("a").attempts, store.get("a").retries, store.count_unfinished("github")) == (0, 1, 1)


def test_expired_jobs_are_dropped_and_other_formats_left_alone(store, redis_server):
    add(store, "expired")
    add(store, "newer", version=2)
    add(store, "ours")
    redis_server.client.delete("reprobot:job:expired")
    assert store.claim("github").id == "ours"
    assert (store.count_unfinished("github"), store.get("newer").attempts) == (2, 0)


def test_the_sweeper_sends_only_the_missing_wake_ups(store):
    for job_id in "abc":
        add(store, job_id)
    store.claim("github")
    with make_celery(store.settings) as celery:
        sweep(celery, store, "github")
        sweep(celery, store, "github")
    assert store.count_wake_ups("github") == 2


def test_a_quota_counts_each_job_once_and_recovers(store):
    assert [store.spend("q", job_id, 2, 100) for job_id in "aabca"] == [True, True, True, False, True]
    time.sleep(0.02)
    assert store.spend("q", "c", 2, 0.01)


def test_a_job_that_waited_in_a_frozen_redis_is_not_stored(store, redis_server, monkeypatch):
    add(store, "earlier")
    redis_server.client.config_resetstat()
    impatient = JobStore(store.settings, timeout=0.2)
    before_the_freeze = impatient.now()
    monkeypatch.setattr(impatient, "now", lambda: before_the_freeze)
    with redis_server.frozen(), pytest.raises(RedisError):
        add(impatient)
    wait_until(lambda: "errorstat_ERR" in redis_server.client.info("errorstats"))
    assert store.get("a") is None
