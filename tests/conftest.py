import json
import os
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, Phase, settings
from jsonschema import Draft202012Validator

pytest.register_assert_rewrite("support")

# These packages report their use, openvino as soon as it is imported. Child processes inherit this.
os.environ.update(
    HF_HUB_DISABLE_TELEMETRY="1", OPENVINO_TELEMETRY_OPTOUT="1", ORT_DISABLE_TELEMETRY="1"
)

# A fixed seed, so that a failure comes back on the next run. Shrinking a module takes
# minutes; `--hypothesis-profile default` turns it on.
settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=3000
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """Keep bytes out of a test's id. Archives hold the time, and all workers need the same ids."""
    return argname if isinstance(val, bytes) else None


def refuse_skip(report):
    """Turn a skip into a failure where `CI` is set, since there every test is meant to run."""
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        file, line, reason = report.longrepr
        report.outcome = "failed"
        report.longrepr = f"{file}:{line}: no test may be skipped in CI. {reason}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return refuse_skip((yield))


@pytest.fixture(scope="session")
def schema():
    """A validator for the JSON Schema that ships in the package."""
    document = json.loads(files("irdump").joinpath("schema.json").read_text(encoding="utf-8"))
    Draft202012Validator.check_schema(document)
    return Draft202012Validator(document)
