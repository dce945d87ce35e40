"""Every pickle and JSON file that a release wrote opens whole, and gives what it gave then."""

import json
import pickle

import pytest

import taufit as tf
from saved.kinds import FOLDER, KINDS, assert_same, cube, plain

FILES = sorted(path for path in FOLDER.glob("[0-9]*/*") if path.stem != "expected")

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore::taufit.InferenceWarning"),
]


def expected_of(path):
    return json.loads((path.parent / "expected.json").read_text())[path.stem]


def assert_whole(result, path):
    expected = expected_of(path)
    for name, value in expected["attributes"].items():
        assert_same(plain(getattr(result, name)), value, name)
    assert repr(result)
    _, ask = KINDS[path.stem]
    assert_same(plain(ask(result)), expected["calls"], "calls")


def from_json(text, path):
    kind = json.loads(text)["format"].removeprefix("taufit.")
    context = {"context": {"cube": cube}} if "own-function" in path.stem else {}
    return getattr(tf, kind).from_json(text, **context)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_released_file_opens_and_can_be_saved_again(path):
    is_json = path.suffix == ".json"
    result = from_json(path.read_text(), path) if is_json else pickle.loads(path.read_bytes())
    assert is_json or isinstance(result, getattr(tf, expected_of(path)["class"]))
    assert_whole(pickle.loads(pickle.dumps(result)), path)
    if path.with_suffix(".json").exists():
        assert_whole(from_json(result.to_json(), path), path)
    assert_whole(result, path)
