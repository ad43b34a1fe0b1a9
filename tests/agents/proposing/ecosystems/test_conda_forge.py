import ast

from heragent.agents.judging.integrity.screen import refuse_step
from heragent.agents.proposing.ecosystems.conda_forge import UV_STEP, toolchain_step


def test_a_toolchain_follows_the_shared_installer_and_goes_first_on_the_path():
    installer, node = toolchain_step("node", ["nodejs=18"], ".nvmrc asks for 18", "/opt/node")
    assert installer == UV_STEP
    assert (node.layer, node.env) == ("toolchain", {"PATH": "/opt/node/bin:$PATH"})
    assert refuse_step(installer) is None and refuse_step(node) is None


def test_a_spec_from_a_repository_stays_one_string():
    spec = '"]); print("x")\nPY\necho done'
    lines = toolchain_step("node", [spec], "", "/opt/node")[1].command.split("\n")
    assert lines.index("PY") == len(lines) - 1
    tree = ast.parse("\n".join(lines[1:-1]))
    assert spec in [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]
