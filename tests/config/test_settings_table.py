from support import ROOT, runner


def test_the_manuals_table_is_current():
    assert runner("schema", "settings").stdout == (ROOT / "docs/settings.md").read_text(), (
        "run `make schemas`"
    )
