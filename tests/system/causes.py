"""Starts tests/targets/causes.c, and reads the findings of the overview."""

from harness import build, report


def causes_program():
    return build("causes.c", "-fno-builtin", strip=False)


def provoke(start, *arguments, **options):
    process = start(causes_program(), *arguments, **options)
    process.await_idle()
    return process


def findings_of(target, *options):
    return report("overview", target, *options)["findings"]


def only_finding(target, *options):
    (finding,) = findings_of(target, *options)
    return finding


def words_of(finding):
    return " ".join([finding["text"], *finding["remedies"]])


def resident(process):
    return process.field("Rss", "smaps_rollup")


def check_saving(finding, before, after):
    """The remedy saves about what was promised."""
    assert 0.7 * finding["saves"] <= before - after <= 1.3 * finding["saves"], finding
