"""The options as plain values, so that no layer but ``conf`` needs oslo.config."""

from dataclasses import dataclass, field

MIB = 1024 * 1024
ON_DRIFT = ("report", "repair")


@dataclass(frozen=True)
class Settings:
    ready_timeout: float = 600
    failure_grace: float = 60
    delete_timeout: float = 300
    request_timeout: float = 30
    sync_timeout: float = 10
    check_interval: float = 300
    on_drift: str = "report"
    metrics_host: str = "127.0.0.1"
    metrics_port: int | None = None
    max_concurrency: int = 32
    preflight: bool = True
    allow_unverified_tls: bool = True
    allow_unknown_tacker: bool = False
    # It may hold a password.
    proxy_url: str | None = field(default=None, repr=False)
    helm_binary: str = "helm"
    fetch_timeout: float = 60
    max_file_size: int = 32 * MIB
    max_objects: int = 20_000
    max_nesting: int = 200
    max_alias_size: int = 8 * MIB
