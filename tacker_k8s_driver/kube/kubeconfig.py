"""Access to a cluster as kubectl would have it."""

import os
from pathlib import Path

import yaml
from kubernetes import client, config

from tacker_k8s_driver.kube.access import Access
from tacker_k8s_driver.model.problems import DriverError


def load(path: str | None, context: str | None) -> tuple[Access, str | None]:
    """Return the access, and the context's namespace."""
    path = path or os.environ.get("KUBECONFIG") or "~/.kube/config"
    loaded = client.Configuration()
    try:
        config.load_kube_config(path, context, loaded, persist_config=False)
        contexts, current = config.list_kube_config_contexts(path)
        ca = Path(loaded.ssl_ca_cert).read_text() if loaded.ssl_ca_cert else None
    except (config.ConfigException, OSError) as error:
        raise DriverError(f"cannot use the kubeconfig {path}: {error}") from None
    except (yaml.YAMLError, TypeError, AttributeError, ValueError):
        # A parser's message would quote the file, credentials and all.
        raise DriverError(f"{path} is not a kubeconfig") from None

    def current_header() -> str | None:
        if loaded.refresh_api_key_hook:  # runs a credential plugin again when due
            loaded.refresh_api_key_hook(loaded)
        return next(iter(loaded.api_key.values()), None)

    chosen = next((c for c in contexts if c["name"] == context), current)
    access = Access(
        loaded.host,
        ca,
        verify=loaded.verify_ssl,
        client_certificate=(loaded.cert_file, loaded.key_file)
        if loaded.cert_file
        else None,
        server_name=loaded.tls_server_name,
        current_header=current_header,
    )
    return access, chosen["context"].get("namespace")
