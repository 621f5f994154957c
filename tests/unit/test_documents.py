"""What is generated or listed by hand must match the code."""

import dataclasses
import subprocess

from sandbox.tacker_host import SCRIPTS
from tacker_k8s_driver import conf
from tacker_k8s_driver.settings import Settings
from tests.shared import ROOT


def test_the_sample_configuration_is_current(tmp_path):
    generator = [
        SCRIPTS / "oslo-config-generator",
        "--config-file",
        ROOT / "etc/oslo-config-generator.conf",
    ]
    subprocess.run([*generator, "--output-file", tmp_path / "sample"], check=True)
    current = (ROOT / "etc/kubernetes_cnf.conf.sample").read_text()
    assert current == (tmp_path / "sample").read_text(), "run: tools/test -e genconfig"


def test_every_setting_is_an_option():
    [(_, options)] = conf.list_opts()
    assert {option.name: option.default for option in options} == dataclasses.asdict(
        Settings()
    )
