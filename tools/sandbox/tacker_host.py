"""Configures and runs unmodified Tacker, embedded or on MySQL and RabbitMQ."""

import configparser
import os
import sys
from pathlib import Path

from sandbox import programs, services
from sandbox.processes import free_port, listens, python_module, wait_for
from sandbox.vnfm import Vnfm

OUR_DRIVER, BUILT_IN_DRIVER = "kubernetes_cnf", "kubernetes"
OUR_CONDUCTOR, STOCK_CONDUCTOR = "tacker-k8s-conductor", "tacker-conductor"
_QUEUE = "TACKER_CONDUCTOR"
SCRIPTS = Path(sys.executable).parent


class TackerHost:
    """``options`` maps a section of tacker.conf to values that override ours.

    ``program`` is the conductor that the next start runs.
    ``entry_points`` declares more plugins, in the form of entry_points.txt.
    With no ``keystone``, everybody is admitted, by default as a project's member.
    """

    def __init__(
        self,
        processes,
        *,
        name="tacker",
        driver=OUR_DRIVER,
        program=STOCK_CONDUCTOR,
        mysql=False,
        options=None,
        entry_points="",
        keystone=None,
    ):
        self.processes, self.name, self.program = processes, name, program
        self.directory = processes.directory / name
        self.config_file = self.directory / "tacker.conf"
        self.port = free_port()
        self.vnfm = Vnfm(f"http://127.0.0.1:{self.port}")
        self.environment = {"TMPDIR": self.directory / "tmp"}
        self.database = f"sqlite:///{self.directory}/tacker.db"
        self._options, self._rabbit = options or {}, None
        if keystone:
            service_user = {"auth_type": "password", **keystone.login}
            self._options = {"keystone_authtoken": service_user, **self._options}
            self.vnfm.token = keystone.session.get_token()
        for folder in ("keys", "packages", "store", "tmp", "locks"):
            (self.directory / folder).mkdir(parents=True)
        self._write_paste_file(admits_everyone=not keystone)
        self._declare(entry_points)
        self._is_migrated = False
        self.helm_script, self.helm = self.directory / "helm", None
        if mysql:
            self._rabbit = services.RabbitMQ(processes)
            self.database = services.MySQL(processes).create_database("tacker")
        self._configure(driver)
        if mysql:
            manage = [SCRIPTS / "tacker-db-manage", "--config-file", self.config_file]
            processes.run("tacker-db-manage", [*manage, "upgrade", "head"])
            self._rabbit.wait_until_up()
        self.description = (
            "on MySQL and RabbitMQ" if mysql else "embedded (one process, SQLite)"
        )

    @property
    def conductor(self):
        """The name of the process in which the driver works."""
        return f"{self.name}-conductor" if self._rabbit else self.name

    def log(self):
        return self.processes.log(self.conductor).read_text(errors="replace")

    def use_helm(self, version=programs.NEWEST_HELM):
        """The driver runs it through a script that notes each command line."""
        self.helm, script = programs.helm(version), self.helm_script
        script.write_text(
            f'#!/bin/sh\necho "$@" >> "{script}.calls"\nexec "{self.helm}" "$@"\n'
        )
        script.chmod(0o755)
        # Tacker's own v2 driver looks for it there.
        self.environment["PATH"] = f"{self.helm.parent}{os.pathsep}{os.environ['PATH']}"
        return self

    def _launch(self, name, command, **environment):
        command = [*command, "--config-file", self.config_file]
        self.processes.start(name, command, **self.environment | environment)

    def start(self):
        if self._rabbit:
            self._launch(self.name, [SCRIPTS / "tacker-server"])
            self.start_conductor(self.conductor)
        else:
            self._launch(self.name, python_module("sandbox.embedded", self.program))
        self.processes.wait_until_up(self.name, lambda: listens(self.port))
        return self

    def _conductors(self):
        return min(map(self._rabbit.consumers, (_QUEUE, f"{_QUEUE}_V2")))

    def lose_queued_calls(self):
        self._rabbit.purge(_QUEUE)

    def conductor_command(self, program):
        if program == STOCK_CONDUCTOR:
            return [SCRIPTS / program]
        return python_module("tacker_k8s_driver.conductor")

    def start_conductor(self, name, program=None, **environment):
        """A variable OS_SECTION__OPTION overrides tacker.conf."""
        program, before = program or self.program, self._conductors()
        if program == OUR_CONDUCTOR and not self._is_migrated:
            manage = [
                SCRIPTS / "tacker-k8s-db-manage",
                "--config-file",
                self.config_file,
            ]
            self.processes.run("tacker-k8s-db-manage", [*manage, "upgrade"])
            self._is_migrated = True
        self._launch(name, self.conductor_command(program), **environment)
        self.processes.wait_until_up(name, lambda: self._conductors() > before)

    def ask_conductor_to_stop(self):
        """Return once it takes no more calls. It then waits for its operations."""
        before = self._conductors()
        self.processes.running[self.conductor].terminate()
        wait_for(lambda: self._conductors() < before, "it to leave the queue")

    def kill_conductor(self, name):
        before = self._conductors()
        self.processes.kill(name)
        wait_for(lambda: self._conductors() < before, "the broker to notice")

    def kill(self):
        """Embedded, the API goes with the conductor."""
        if self._rabbit:
            self.kill_conductor(self.conductor)
        else:
            self.processes.kill(self.name)

    def revive(self):
        if self._rabbit:
            self.start_conductor(self.conductor)
        else:
            self.start()

    def switch_driver(self, driver):
        """Do what an operator does: change the configuration and restart."""
        if self._rabbit:
            self.kill_conductor(self.conductor)
        self.processes.kill(self.name)
        self._configure(driver)
        self.start()

    def switch_conductor(self, program):
        self.program = program
        self.switch_driver(self._driver)

    def _declare(self, entry_points):
        metadata = self.directory / "plugins/sandbox_plugins-0.dist-info"
        metadata.mkdir(parents=True)
        (metadata / "METADATA").write_text("Name: sandbox-plugins\nVersion: 0\n")
        (metadata / "entry_points.txt").write_text(entry_points)
        path = self.processes.environment()["PYTHONPATH"]
        self.environment["PYTHONPATH"] = f"{path}{os.pathsep}{metadata.parent}"

    def _write_paste_file(self, *, admits_everyone):
        text = Path(sys.prefix, "etc/tacker/api-paste.ini").read_text()
        if admits_everyone:
            text = text.replace(" keystonecontext ", " ").replace(
                "keystonemiddleware.auth_token:filter_factory",
                "sandbox.stand_ins:admit_everyone",
            )
        (self.directory / "api-paste.ini").write_text(text)

    def _configure(self, driver):
        here, self._driver = self.directory, driver
        parser = configparser.ConfigParser(interpolation=None, default_section="none")
        parser.read_dict(
            {
                "DEFAULT": {
                    "bind_host": "127.0.0.1",
                    "bind_port": self.port,
                    "state_path": here,
                    "api_paste_config": here / "api-paste.ini",
                    "transport_url": self._rabbit.url if self._rabbit else "fake://",
                    "use_stderr": True,
                },
                "database": {
                    "connection": self.database,
                    "max_overflow": -1,
                    "sqlite_synchronous": False,
                },
                "coordination": {"backend_url": f"file://{here}/locks"},
                "key_manager": {"api_class": "sandbox.stand_ins.FileKeyManager"},
                "vim_keys": {"openstack": here / "keys"},
                "vnf_package": {"vnf_package_csar_path": here / "packages"},
                "glance_store": {"filesystem_store_datadir": here / "store"},
                "vnf_lcm": {"endpoint_url": self.vnfm.url},
                "v2_vnfm": {"endpoint": self.vnfm.url},
                "kubernetes_cnf": {"helm_binary": self.helm_script},
                "tacker": {
                    "infra_driver": f"noop,openstack,{driver}",
                    "vnflcm_infra_driver": f"openstack,{driver}",
                },
            }
        )
        parser.read_dict(self._options)
        with self.config_file.open("w") as file:
            parser.write(file)
