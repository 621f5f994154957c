"""The ``[kubernetes_cnf]`` options. Their help text is also their reference."""

from typing import Any

from oslo_config import cfg

from tacker_k8s_driver.settings import ON_DRIFT, Settings

GROUP = "kubernetes_cnf"
_PER_REQUEST = " A request can override it in additionalParams."


def _option(kind: type[cfg.Opt], name: str, text: str, **traits: Any) -> cfg.Opt:
    return kind(name, default=getattr(Settings, name), help=text, **traits)


_OPTIONS = [
    _option(
        cfg.IntOpt,
        "ready_timeout",
        "Seconds that instantiate, scale and heal may take until every object "
        "is ready." + _PER_REQUEST,
        min=1,
    ),
    _option(
        cfg.IntOpt,
        "failure_grace",
        "Seconds that an object may be stuck, as on a failed image pull or in a "
        "crash loop, before the operation fails." + _PER_REQUEST,
        min=0,
    ),
    _option(
        cfg.IntOpt,
        "delete_timeout",
        "Seconds that terminate and rollback may take until every object is gone, "
        "beyond the Pods' grace period." + _PER_REQUEST,
        min=1,
    ),
    _option(
        cfg.IntOpt,
        "request_timeout",
        "Seconds to wait for the API server to answer before asking again.",
        min=1,
    ),
    _option(
        cfg.IntOpt,
        "sync_timeout",
        "Seconds that the periodic database synchronization waits for a cluster. "
        "One that does not answer is skipped for the next minute. "
        "0 turns the synchronization off.",
        min=0,
    ),
    _option(
        cfg.IntOpt,
        "check_interval",
        "Seconds between two checks of an instance for readiness and drift, by "
        "tacker-k8s-conductor. 0 turns the checks off.",
        min=0,
    ),
    _option(
        cfg.StrOpt,
        "on_drift",
        "Whether drift that two checks in a row have seen is only reported, or also "
        "repaired." + _PER_REQUEST,
        choices=ON_DRIFT,
    ),
    _option(
        cfg.StrOpt,
        "metrics_host",
        "Address at which metrics_port is opened. The metrics name every project's "
        "instances, and are served to anybody who reaches it.",
    ),
    _option(
        cfg.PortOpt,
        "metrics_port",
        "Port at which tacker-k8s-conductor serves Prometheus metrics. If unset, it "
        "serves none.",
    ),
    _option(
        cfg.IntOpt,
        "max_concurrency",
        "Requests that one operation may have under way at once, besides its watches.",
        min=1,
    ),
    _option(
        cfg.BoolOpt,
        "preflight",
        "Dry-run every object before creating any, and report all problems at once.",
    ),
    _option(
        cfg.BoolOpt,
        "allow_unverified_tls",
        "Reach a VIM that has no ssl_ca_cert without verifying its certificate, as "
        "Tacker does when it registers one. If false, such a VIM is refused.",
    ),
    _option(
        cfg.BoolOpt,
        "allow_unknown_tacker",
        "Start tacker-k8s-conductor even if the methods of Tacker that it overrides "
        "are not those of a release that it knows. A step that Tacker has added to "
        "one of them is then skipped without a sign.",
    ),
    _option(
        cfg.StrOpt,
        "proxy_url",
        "Proxy through which every VIM's cluster and OIDC provider is reached, like "
        "proxy-url in a kubeconfig: http://, https:// or socks5://, and then "
        "[USER:PASSWORD@]HOST[:PORT]. If unset, they are reached directly, whatever "
        "the conductor's proxy variables say.",
        secret=True,
    ),
    _option(
        cfg.StrOpt,
        "helm_binary",
        "Name or path of Helm 3.13 or later on the conductor. Only requests with "
        "use_helm need it.",
    ),
    _option(
        cfg.IntOpt,
        "fetch_timeout",
        "Seconds allowed for downloading an artifact that is a URL.",
        min=1,
    ),
    _option(
        cfg.IntOpt,
        "max_file_size",
        "Bytes that one file may have, and that helm may print for one chart.",
        min=1,
    ),
    _option(cfg.IntOpt, "max_objects", "Objects that one request may define.", min=1),
    _option(
        cfg.IntOpt,
        "max_nesting",
        "Levels to which mappings and lists may be nested in a file.",
        min=1,
        max=250,
    ),
    _option(
        cfg.IntOpt,
        "max_alias_size",
        "Bytes that the YAML aliases of one request may expand to, counting each "
        "value as its text plus 32.",
        min=0,
    ),
]


def list_opts() -> list[tuple[str, list[cfg.Opt]]]:
    return [(GROUP, _OPTIONS)]


def load(conf: cfg.ConfigOpts = cfg.CONF) -> Settings:
    conf.register_opts(_OPTIONS, GROUP)
    values: dict[str, Any] = dict(conf[GROUP])
    return Settings(**values)
