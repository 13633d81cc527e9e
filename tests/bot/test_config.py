import re
from pathlib import Path

import pytest

from bot.arguments import Arguments, UsageError, Verb, parse_arguments
from bot.config import Config
from bot.config_file import ConfigError, parse_config


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "budget:\nlabels:\n"])
def test_every_key_is_optional(text):
    assert parse_config(text) == Config()


def test_values_mean_what_they_say_and_not_what_yaml_guesses():
    config = parse_config(
        "auto: off\nversion: 1.10\ndry_run: yes\nlabels: false\npull_requests: {sources: python/mxnet/}"
    )
    assert (config.auto, config.version, config.dry_run, config.label_names) == ("off", "1.10", True, {})
    assert config.pull_requests.sources == ("python/mxnet",)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("\nauto: sometimes", "Line 2, `auto`: it should be 'all', 'collaborators', 'label' or 'off'"),
        ("new_key: 1\nschema: 2", "valid. Line 2, `schema`: this release of the bot reads only schema 1"),
        ("shema: 1", "Line 1, `shema`: there is no such key; `schema` is the nearest"),
        ("dryrun: true", "Line 1, `dryrun`: there is no such key; `dry_run` is the nearest"),
        ("budget:\n  seconds: -1", "Line 2, `budget.seconds`"),
        ("budget:\n  seconds: nan", "Line 2, `budget.seconds`"),
        ("budget: 5", "Line 1, `budget`: it should hold keys and values"),
        ("permissions:\n  run: read", "Line 2, `permissions.run`"),
        ("labels:\n  tf32: a\n  tf64: b", "Line 3, `labels.tf64`: it should be an outcome or a cause"),
        ("labels: [a]", "Line 1, `labels`"),
        ("pull_requests:\n  build:\n    wheel: x", "Line 2, `pull_requests.build.command`: it is needed"),
        ("pull_requests:\n  sources:\n    - a\n    - ../b", "Line 4, `pull_requests.sources`"),
        ("pull_requests:\n  wheel_url: https://ci.example/latest.whl", "Line 2, `pull_requests.wheel_url`"),
        ("auto: all\nauto: off", "Line 2, `auto`: it is given twice"),
        ("auto: all\n  version: [", "Line 2 is not YAML"),
        ("- a", "Line 1: it should hold keys and values"),
        ("a: &a [*a]", "nested without end"),
        ("a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\nb: &b [" + "*a, " * 30 + "]\nc: [" + "*b, " * 30 + "]", "too many values"),
        ("auto: \x00", "not YAML text"),
    ],
)
def test_a_fault_is_named_by_key_and_line(text, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        parse_config(text)


def test_the_manuals_examples_are_valid_and_its_first_shows_the_defaults():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    first, *others = map(parse_config, re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    assert first == Config()
    assert others
    assert Config() not in others


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ("", Arguments()),
        ("version=v1.9.1 device=GPU repeat=50", Arguments(version="1.9.1", device="gpu", repeat=50)),
        ("test `tests/test_a.py::A::test_b[f-16]`", Arguments(Verb.TEST, "tests/test_a.py::A::test_b[f-16]")),
        ("Cancel", Arguments(Verb.CANCEL)),
    ],
)
def test_arguments(line, arguments):
    assert parse_arguments(line) == arguments


@pytest.mark.parametrize(
    "line",
    [
        *("please", "version=", "version=latest", "device=tpu", "repeat=0", "repeat=99999", "repeat=²", "help me"),
        *(
            "repeat=1 repeat=2",
            "test",
            "test a.py",
            "test ../a.py::b",
            "test /a.py::b",
            "test -p.py::b",
            "commit=abcdef0",
        ),
    ],
)
def test_mistakes(line):
    with pytest.raises(UsageError):
        parse_arguments(line)


@pytest.mark.parametrize("word", ["off", "Off", "False", "NO"])
def test_each_of_yamls_words_for_off_turns_a_label_or_triage_off(word):
    config = parse_config(f"auto: {word}\nlabels:\n  rounding: {word}")
    assert (config.auto, "rounding" in config.label_names) == ("off", False)
    assert parse_config(f"labels: {word}").label_names == {}
