import json
from importlib.resources import files

import pytest
from hypothesis import HealthCheck, Phase, settings
from jsonschema import Draft202012Validator

pytest.register_assert_rewrite("support")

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


@pytest.fixture(scope="session")
def schema():
    """A validator for the JSON Schema that ships in the package."""
    document = json.loads(files("irdump").joinpath("schema.json").read_text(encoding="utf-8"))
    Draft202012Validator.check_schema(document)
    return Draft202012Validator(document)
