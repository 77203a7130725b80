"""The makefiles work with whichever awk the machine has."""

import os
import shutil
import subprocess

import pytest

from harness import PATIENCE, ROOT

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("awk", ["gawk", "mawk"])
def test_make_finds_the_scripts_to_lint_without_a_warning(awk, tmp_path):
    (tmp_path / "awk").symlink_to(shutil.which(awk))
    done = subprocess.run(["make", "-C", ROOT, "--dry-run", f"BUILD={tmp_path}", "lint",
                           "FILES=.ci/run .ci/packages tests/guest/run"],
                          env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, capture_output=True,
                          text=True, check=True, timeout=PATIENCE)
    assert done.stderr == ""
    assert "shellcheck --external-sources .ci/run" in done.stdout
    assert "tests/guest/run.flake8" in done.stdout and ".ci/packages" not in done.stdout
