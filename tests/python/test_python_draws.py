"""Random operators over the runs of one InferenceSession."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import karat
from support import make_model, node

OWN_SEED = pytest.mark.parametrize("own_seed", [None, 5.0], ids=["session's seed", "node's seed"])


def noise(own_seed=None, **settings):
    model = make_model([node("RandomNormal", [], "y", shape=[20_000], seed=own_seed)], {})
    return karat.InferenceSession(model, threads=1, **settings)


def draw(session):
    return session.run(None, {})[0].tobytes()


def draws(session, count=3):
    return [draw(session) for _ in range(count)]


@OWN_SEED
def test_each_run_draws_anew_and_setting_the_seed_starts_again(own_seed, mode):
    session = noise(own_seed, mode=mode, seed=1)
    first = draws(session)
    assert len(set(first)) == 3
    assert draws(noise(own_seed, seed=1)) == draws(pickle.loads(pickle.dumps(session))) == first
    session.set_seed(2)
    assert draws(session) == draws(noise(own_seed, seed=2))
    assert (draws(noise(own_seed, seed=2)) == first) == bool(own_seed)


@OWN_SEED
def test_threads_that_share_a_session_draw_what_one_thread_would(own_seed):
    session = noise(own_seed, seed=1)
    with session._runner():  # so that at least two of the library's sessions take part
        found = [draw(session)]
    with ThreadPoolExecutor(4) as pool:
        found += pool.map(draw, [session] * 23)
    assert len(set(found)) == 24
    assert set(found) == set(draws(noise(own_seed, seed=1), 24))


def test_set_seed_starts_every_session_again_that_has_no_seed_of_its_own():
    following, own = noise(), noise(seed=1)
    expected = draws(noise(seed=1))
    assert draw(own) == expected[0] != draw(following)
    try:
        karat.set_seed(1)
        assert draws(following) == draws(noise()) == expected
        assert draw(own) == expected[1]
    finally:
        karat.set_seed(0)


def test_a_golden_bundle_holds_what_a_first_run_draws(tmp_path):
    session = noise(mode="exact", seed=3)
    karat.golden(session.model, [{}, {}], tmp_path / "bundle", seed=3)
    first = draw(session)
    files = list(tmp_path.glob("bundle/*/output_0.pb"))
    assert [first in file.read_bytes() for file in files] == [True, True]
