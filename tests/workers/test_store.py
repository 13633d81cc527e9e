import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import RedisError

from tests.support.waiting import wait_until
from workers.broker import make_celery, sweep
from workers.job import Job, Stage
from workers.store import JobStore, LeaseLostError, QueueFullError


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


def drain(store):
    served = []
    while job := store.claim("github"):
        served.append(job.id)
        store.finish(job, "answered")
    return served


def test_repositories_take_turns_and_so_do_their_users(store):
    for number in range(300):
        add(store, f"flood{number}", repository="a/busy", user="spammer")
    add(store, "neighbour", repository="a/busy", user="maintainer")
    add(store, "other1", repository="a/quiet", user="spammer")
    add(store, "other2", repository="a/quiet", user="spammer")
    served = drain(store)
    assert served[:5] == ["flood0", "other1", "neighbour", "other2", "flood1"]
    assert len(set(served)) == len(served) == 303


def test_jobs_that_must_wait_hide_no_job_that_is_due(store):
    for number in range(250):
        add(store, f"limited{number}", repository=f"a/{number % 2}", user=f"u{number}")
        store.postpone(store.claim("github"), 100, "rate limit", crashed=False)
    add(store, "due", repository="a/0", user="u0")
    assert drain(store) == ["due"]


def test_work_under_way_and_a_dead_workers_job_go_before_the_backlog(store):
    for job_id in ("under way", "orphan", "backlog"):
        add(store, job_id)
    first = store.claim("github")
    with_settings(store, repro_lease_seconds=0.01).claim("github")
    store.advance(first, Stage.PUBLISH, "github")
    time.sleep(0.03)
    assert drain(store) == ["orphan", "under way", "backlog"]


def test_each_share_of_the_queue_is_bounded_and_is_freed_again(store, redis_server):
    small = with_settings(store, repro_queue_mb=0.004)

    def fate(repository, user):
        try:
            return add(small, f"{repository}-{user}-{time.monotonic()}", repository=repository, user=user, weight=1000)
        except QueueFullError as error:
            return str(error)

    assert [fate(*sender) for sender in ("ax", "ax", "ay", "az", "bx", "cx", "dx")] == [
        *(True, "this user's share of the queue is full", True, "this repository's share of the queue is full"),
        *(True, True, "the queue is full"),
    ]
    assert small.fullness() == 1
    assert len(drain(small)) == 4
    assert not redis_server.client.keys("reprobot:l[oae]*") + redis_server.client.keys("reprobot:turns:*")
    assert fate("a", "x") is True


def test_no_job_is_taken_when_redis_is_nearly_full_but_those_in_hand_finish(store, redis_server, monkeypatch):
    add(store, "in hand", weight=1)
    redis_server.client.config_set("maxmemory", "100mb")
    assert add(store, "also in hand", weight=1)
    monkeypatch.setattr("workers.store.MEMORY_SHARE", 0.001)
    try:
        with pytest.raises(QueueFullError, match="memory"):
            add(store, "new", weight=1)
        assert drain(store) == ["in hand", "also in hand"]
    finally:
        redis_server.client.config_set("maxmemory", 0)


def test_an_unfinished_job_never_expires(store, redis_server):
    add(store)
    store.finish(store.claim("github"), "failed")
    assert store.reopen("a") and not store.reopen("a")
    assert redis_server.client.ttl("reprobot:job:a") == -1


def test_a_result_waits_out_a_restart_of_redis(store, redis_server):
    add(store)
    job = store.claim("github")
    with ThreadPoolExecutor(1) as pool:
        with redis_server.killed():
            finishing = pool.submit(store.finish, job, "reproduced")
            time.sleep(0.1)
        finishing.result()
    assert store.get("a").outcome == "reproduced"
