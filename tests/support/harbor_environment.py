"""An environment for Harbor's `--env`, which Harbor's own Python imports.

Harbor's Docker environment keeps a container offline with a sidecar whose images come from Docker Hub. The
tests pull no image, so this one gives the container no network at all, and takes no task that asks for any.
"""

from harbor.environments.docker import COMPOSE_NO_NETWORK_PATH
from harbor.environments.docker.docker import DockerEnvironment
from harbor.models.task.config import NetworkMode


class Offline(DockerEnvironment):
    @staticmethod
    def _requires_egress_control(*, startup_network_policy, phase_network_policies):
        policies = (startup_network_policy, *phase_network_policies)
        assert {policy.network_mode for policy in policies} == {NetworkMode.NO_NETWORK}
        return False

    @property
    def capabilities(self):
        return super().capabilities.model_copy(update={"disable_internet": True})

    @property
    def _docker_compose_paths(self):
        return [*super()._docker_compose_paths, COMPOSE_NO_NETWORK_PATH]
