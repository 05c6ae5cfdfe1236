"""The environment variables that TheRock's CI sets and that runner reads."""

from runner.devices import rocm

# The fields of a payload's `deployment_info`, each with its variable and its default.
DEPLOYMENT = {
    "test_deployed_by": ("DEPLOYED_USER", "therockbot"),
    "execution_label": ("EXECUTION_LABEL", "therock_nightly"),
    "ci_group": ("CI_GROUP", "therock_nightly"),
}
# Those that an installed nightly must carry.
NAMES = (rocm.BUILD_VARIABLE, *(name for name, _ in DEPLOYMENT.values()))
