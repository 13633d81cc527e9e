from bot.host_paths import without_host_paths
from repro.environments.settings import cache_root
from tests.support.reports import block, result


def test_a_scripts_error_does_not_show_where_the_cache_is(github, bot):
    script = "import numpy as np\nfrom numpy import no_such_name\nassert np.ones(3).sum() == 3"
    issue = github.open_issue(body=f"The float32 sum is wrong.\n\n{block(script)}")
    bot.finish(bot.say(issue))
    [comment] = issue.bot_comments
    assert "<cache>" in comment.body and str(cache_root()) not in comment.body


def test_only_whole_folders_are_hidden_and_code_is_left_to_run(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    monkeypatch.setenv("REPRO_CACHE_DIR", "/home/ann/cache")
    text = "(/home/ann/cache/a.py) `/home/ann/b.py` /home/anna/c.py /mnt/home/ann/d.py"
    verdict = without_host_paths(result(caveats=[text], script=text)).verdict
    assert verdict.caveats == ("(<cache>/a.py) `~/b.py` /home/anna/c.py /mnt/home/ann/d.py",)
    assert verdict.script == text
