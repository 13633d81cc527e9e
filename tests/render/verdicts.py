"""A verdict with every part, each of which quotes the given text."""

from repro.verdict import Verdict

INSTALLABLE = ("1.2.0", "1.3.0", "1.4.0", "1.4.1", "1.5.0", "1.6.0", "1.7.0", "1.9.1")


def timeline(standings, text="", **fields):
    releases = [
        {"version": version, "standing": standing, "result": f"{standing} {text}", "runs": 9}
        for version, standing in standings.items()
    ]
    return {"releases": releases, "installable": INSTALLABLE, "first_bad": "1.4.0", "last_bad": "1.4.0"} | fields


def full_verdict(text, **changes):
    standings = {"1.3.0": "good", "1.4.0": "bad", "1.4.1": "bad", "1.5.0": "good", "1.9.1": "good"}
    ends = {"good_before": "1.3.0", "last_bad": "1.4.1", "good_after": "1.5.0"}
    check = {"operator": f"o{text}", "line": 2, "phase": f"p {text}", "dtype": f"d {text}", "against": f"a {text}"}
    fields = {
        "outcome": "reproduced",
        "framework": "mxnet",
        "ran_version": "1.4.0",
        "environment": f"e {text}",
        "summary": f"Before {text}",
        "script": f"x = 1\n{text}",
        "reported_result": f"r {text}",
        "matrix": [
            {"setting": f"s {text}", "state": "shows", "runs": 3, "showed": 2, "result": f"r `{text}`", "proof": "p"},
            {"setting": "float64", "state": "absent", "runs": 400, "result": "0", "proof": f"p {text}"},
        ],
        "outputs": [
            {"setting": f"s {text}", "state": "shows", "runs": 2, "relative_gap": float("inf"), "text": text},
            {"setting": f"s {text}", "state": "absent", "runs": 1, "relative_gap": 1e-8, "text": text},
        ],
        "operator_checks": [
            check | {"status": "ok", "error": 1e-7, "allowed": 1e-5},
            check | {"status": f"s {text}", "error": float("nan"), "allowed": 1e-5},
        ],
        "causes": [{"id": "backend", "confidence": "likely", "operator": f"o{text}", "evidence": [f"e {text}"]}],
        "missing": [f"m {text}"],
        "repairs": [f"r {text}"],
        "next_step": f"n {text}",
        "fixed_in": "1.5.0",
        "timeline": timeline(standings, text, bisected=True, **ends),
        "minimal_script": f"y = 2\n{text}",
        "reduction": {"lines_before": 100, "lines_after": 2, "candidates": 9, "checks": [f"c {text}"]},
        "regression_test": {"source": f"t {text}", "tolerance": f"t {text}", "fails_on": f"f {text}", "passes_on": "p"},
        "follow_up_notes": [f"n {text}"],
    }
    return Verdict(**fields | changes)
