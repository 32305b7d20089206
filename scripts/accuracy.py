"""Blind replay of public traces, as docs/accuracy.md reports it.

python scripts/accuracy.py TRACES         scores each source project, fitted on the others
python scripts/accuracy.py TRACES --fit   prints the figures for observed.toml, fitted on all
"""

import sys
from pathlib import Path

import pandas as pd

import cacheworth as cw
from cacheworth.analysis.replay import Subject
from cacheworth.analysis.validate.calibration import calibrated

UNFAIR = "starts-warm|server-side-context|request-shorter-than-usage"


def projects(traces, folder):
    """Each source repository's files under a folder."""
    sources = pd.read_csv(traces / "SOURCES.csv", keep_default_na=False)
    sources = sources[sources["file"].str.startswith(folder)]
    return sources.assign(path=[traces / name for name in sources["file"]])


def held_out(sources):
    """Every project scored with figures fitted on the other projects."""
    for name, own in sources.groupby("repo"):
        others = sources.drop(own.index)
        yield name, cw.validate(list(own["path"]), fit_on=list(others["path"]))


def each_alone(sources):
    """Recordings from one project share prefixes but not a cache, so each file stands alone."""
    for name, own in sources.groupby("repo"):
        for path in own["path"]:
            try:
                yield name, cw.validate(path)
            except cw.InputError:  # It has no counters.
                continue


def scores(results):
    rounds = pd.concat([result.frame for result in results])
    files = pd.concat([result.files for result in results])
    long = files[files["rounds"] >= 20]
    read = (rounds["predicted_read"] - rounds["reported_read"]).abs() / rounds["input_tokens"]
    write = (rounds["predicted_write"] - rounds["reported_write"]).abs() / rounds["input_tokens"]
    return {
        "calls": len(rounds),
        "cost": rounds["reported_cost"].sum(),
        "total %": 100 * (rounds["predicted_cost"].sum() / rounds["reported_cost"].sum() - 1),
        "read 2%": 100 * (read <= 0.02).mean(),
        "split 5%": 100 * ((read <= 0.05) & (write.fillna(0) <= 0.05)).mean(),
        "long files": len(long),
        "median %": 100 * long["error"].abs().median(),
        "in range %": 100 * long["within_range"].mean(),
        "width %": 100 * ((long["high"] - long["low"]) / long["predicted_cost"]).median(),
        "all in range %": 100 * files["within_range"].mean(),
    }


def report(title, named_results):
    by_project = {}
    for name, result in named_results:
        by_project.setdefault(name, []).append(result)
    by_project["all"] = [result for results in by_project.values() for result in results]
    table = pd.DataFrame({name: scores(results) for name, results in by_project.items()}).T
    print(f"\n{title}\n{table.apply(pd.to_numeric).round(1).to_string()}")


def fit(traces):
    paths = ["usage/claude-code", "usage/codex"]
    paths += [f"recorded/{name}" for name in ("openai", "gemini", "deepseek")]
    for path in paths:
        subject = Subject(cw.read(traces / path), cw.Scenario())
        before, after = subject.known.model_dump(), calibrated(subject).model_dump()
        for kind, entries in after.items():
            for name, entry in entries.items():
                if entry != before[kind][name]:
                    print(path, kind, name, entry)


def main(traces):
    for name in ("claude-code", "codex"):
        report(name, held_out(projects(traces, f"usage/{name}/")))
    bodies = projects(traces, "recorded/anthropic/")
    report("Anthropic bodies", each_alone(bodies[~bodies["notes"].str.contains(UNFAIR)]))


if __name__ == "__main__":
    (fit if "--fit" in sys.argv else main)(Path(sys.argv[1]))
