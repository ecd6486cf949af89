from trawl.core.net.fetch.fetcher import Response
from trawl.core.parse.caches import Cache
from trawl.workers.jobs.warm.autothrottle import ERRORS, MAX_DELAY, SLOW, AutoThrottle


def delays(throttle, answers, usual=0.0, cache=Cache.MISS, kind="page", **more):
    """Each answer is a status, and the milliseconds that it took."""
    seen = []
    for status, ms in answers:
        reason = throttle.observe(Response("http://a.test/", status=status, head_ms=ms), cache, kind, usual, **more)
        seen.append((throttle.delay, reason))
    return seen


def test_errors_double_the_delay_and_good_answers_halve_it():
    seen = delays(AutoThrottle(), [(500, 5), (429, 5), (503, 5), (200, 5), (404, 5), (200, 5)], usual=0.4)
    assert seen == [(0.8, ERRORS), (1.6, ERRORS), (3.2, ERRORS), (1.6, None), (0.8, None), (0, None)]
    assert delays(AutoThrottle(), [(500, 5)] * 20)[-1] == (MAX_DELAY, ERRORS)


def test_requests_that_were_in_flight_together_count_once():
    assert delays(AutoThrottle(0.5), [(502, 5)] * 7, stale=True)[-1] == (0.5, ERRORS)


def test_an_error_from_the_cache_is_not_the_origins():
    assert delays(AutoThrottle(), [(500, 5)], cache=Cache.HIT) == [(0, None)]


def test_a_lasting_slowdown_throttles_and_one_slow_page_does_not():
    throttle = AutoThrottle()
    assert set(delays(throttle, [(200, 50)] * 6 + [(200, 3000), (200, 50), (200, 2000), (200, 2000)])) == {(0, None)}
    assert set(delays(throttle, [(200, 2000)] * 7, stale=True)) == {(0, None)}
    assert delays(throttle, [(200, 2000)]) == [(2, SLOW)]
    assert delays(throttle, [(200, 50)] * 4)[-1] == (0, None)


def test_a_part_of_a_site_that_is_just_slow_does_not_throttle_for_ever():
    seen = delays(AutoThrottle(), [(200, 50)] * 5 + [(200, 2000)] * 30)
    assert (seen[15], seen[-1]) == ((2, SLOW), (0, None))


def test_pages_are_not_judged_by_hits_or_by_assets():
    throttle = AutoThrottle()
    delays(throttle, [(200, 2)] * 10, cache=Cache.HIT)
    delays(throttle, [(200, 2)] * 10, kind="image")
    assert set(delays(throttle, [(200, 2000)] * 10)) == {(0, None)}
