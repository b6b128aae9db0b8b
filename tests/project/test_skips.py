"""The guard in conftest.py, which lets no test be skipped in CI."""

import pytest

from support import ROOT

pytest_plugins = ["pytester"]

SKIPS = {
    "call": "def test(): pytest.skip('no reason')",
    "mark": "@pytest.mark.skipif(True, reason='no reason')\ndef test(): pass",
    "import": "pytest.importorskip('no_such_package')",
    "no_parameters": "@pytest.mark.parametrize('case', [])\ndef test(case): pass",
}


@pytest.mark.parametrize("skip", SKIPS.values(), ids=SKIPS)
def test_skip_fails_in_ci_alone(skip, pytester, monkeypatch):
    pytester.makeconftest((ROOT / "tests/conftest.py").read_text(encoding="utf-8"))
    pytester.makepyfile(f"import pytest\n{skip}")
    monkeypatch.delenv("CI", raising=False)
    pytester.runpytest_inprocess().assert_outcomes(skipped=1)
    monkeypatch.setenv("CI", "true")
    result = pytester.runpytest_inprocess()
    assert result.ret != pytest.ExitCode.OK
    result.stdout.fnmatch_lines(["*no test may be skipped in CI*"])
