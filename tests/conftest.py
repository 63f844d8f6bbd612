import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "thorough", settings.get_profile("quick"), max_examples=3000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def no_credentials(tmp_path_factory):
    """Hide real keys, profiles and hosts from the tests and their subprocesses."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_"))]:
            patch.delenv(name)
        for name in ("HOME", "USERPROFILE", "XDG_CONFIG_HOME", "ANTHROPIC_CONFIG_DIR"):
            patch.setenv(name, str(home))
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield
