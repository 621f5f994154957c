"""Access to a cluster as kubectl would have it."""

import base64
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from tacker_k8s_driver.kube import kubeconfig_files, proxy_variables
from tacker_k8s_driver.kube.access import Access, Impersonation
from tacker_k8s_driver.kube.kubeconfig_files import Context
from tacker_k8s_driver.model.fields import Json
from tacker_k8s_driver.model.problems import DriverError, Problem

_CA = ("certificate-authority", "certificate-authority-data")
_CERTIFICATE = ("client-certificate", "client-certificate-data")
_KEY = ("client-key", "client-key-data")
_TOKEN = ("token", "tokenFile")
_BASIC = ("username", "password")


def load(path: str | None, context: str | None) -> tuple[Access, str | None]:
    """Return the access, and the context's namespace."""
    chosen = kubeconfig_files.choose(path, context)
    try:
        return _access(chosen), chosen.namespace
    except DriverError as error:
        reason = str(error)
    except OSError as error:
        reason = f"{error.filename or 'failed'}: {error.strerror}"
    except (TypeError, AttributeError, ValueError):
        # A decoder's message may quote the credentials.
        reason = "its server, a certificate or a credential is malformed"
    raise DriverError(Problem(reason, subject=f"kubeconfig context {chosen.name}"))


def _has(entry: Json, keys: tuple[str, ...]) -> bool:
    return any(key in entry for key in keys)


def _check(cluster: Json, user: Json) -> None:
    """Refuse what kubectl refuses, so as not to guess which half was meant."""
    if "server" not in cluster:
        raise DriverError("its cluster has no server")
    for entry, one, other in (
        (cluster, _CA[:1], _CA[1:]),
        (cluster, _CA, ("insecure-skip-tls-verify",)),
        (user, _CERTIFICATE[:1], _CERTIFICATE[1:]),
        (user, _KEY[:1], _KEY[1:]),
        (user, _TOKEN, _BASIC),
        (user, ("exec",), ("auth-provider",)),
    ):
        if _has(entry, one) and _has(entry, other):
            raise DriverError(f"{one[0]} and {other[0]} cannot both be given")
    if _has(user, _CERTIFICATE) and not _has(user, _KEY):
        raise DriverError("client-certificate needs a client-key")
    if _has(user, ("as-uid", "as-groups", "as-user-extra")) and "as" not in user:
        raise DriverError("as-uid, as-groups and as-user-extra need a user in as")


def _access(context: Context) -> Access:
    cluster, user = context.cluster, context.user
    _check(cluster, user)
    server = cluster["server"]
    url = urlsplit(server if "://" in server else f"http://{server}")
    address = url._replace(query="", fragment="").geturl().rstrip("/")
    access = Access(
        address,
        proxy_url=cluster.get("proxy-url") or proxy_variables.proxy_for(address),
        impersonation=_impersonation(user),
    )
    if url.scheme != "https":
        return access  # kubectl sends no credentials in the clear
    access = replace(
        access,
        ca=_ca(cluster),
        verify=not cluster.get("insecure-skip-tls-verify"),
        server_name=cluster.get("tls-server-name"),
        token=_token(user),
        username=user.get("username"),
        password=user.get("password"),
    )
    return _with_certificate_and_plugin(access, context)


def _impersonation(user: Json) -> Impersonation | None:
    if "as" not in user:
        return None
    extra = user.get("as-user-extra", {})
    return Impersonation(
        user["as"],
        user.get("as-uid"),
        tuple(user.get("as-groups", ())),
        {key: tuple(values) for key, values in extra.items() if values},
    )


def _ca(cluster: Json) -> str | None:
    if file := cluster.get("certificate-authority"):
        pem = Path(file).read_bytes()
    elif data := cluster.get("certificate-authority-data"):
        pem = base64.b64decode(data)
    else:
        return None
    if not pem.strip():  # which must not come to mean the system's authorities
        raise DriverError("its certificate-authority is empty")
    # A bundle's comments may be in any script, and ssl takes only ASCII.
    return pem.decode("ascii", "ignore")


def _token(user: Json) -> str | None:
    """The file is the fresher of the two, and so wins if it can be read."""
    token: str | None = user.get("token")
    if "tokenFile" not in user:
        return token
    try:
        return Path(user["tokenFile"]).read_text("utf-8").strip() or token
    except OSError:
        if not token:
            raise
        return token


def _with_certificate_and_plugin(access: Access, context: Context) -> Access:
    """Have the client put certificates into files, and run credential plugins."""
    wanted = [*_CERTIFICATE, *_KEY]
    if not _has(context.user, (*_TOKEN, *_BASIC)):
        wanted.append("auth-provider")
        if not _has(context.user, _CERTIFICATE):
            wanted.append("exec")
    user = {key: context.user[key] for key in wanted if key in context.user}
    # A plugin that asks for the cluster gets the CA itself, and not its path.
    cluster = {key: value for key, value in context.cluster.items() if key not in _CA}
    if access.ca:
        cluster[_CA[1]] = base64.b64encode(access.ca.encode()).decode()
    from kubernetes import client, config  # it takes half a second

    loaded = client.Configuration()
    minified = {
        "clusters": [{"name": "it", "cluster": cluster}],
        "users": [{"name": "it", "user": user}],
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
    }
    try:
        config.load_kube_config_from_dict(minified, "it", loaded, persist_config=False)
    except config.ConfigException as error:
        raise DriverError(str(error)) from None

    def current_header() -> str | None:
        loaded.refresh_api_key_hook(loaded)  # runs the plugin again when due
        return next(iter(loaded.api_key.values()), None)

    if loaded.cert_file:
        access = replace(access, client_certificate=(loaded.cert_file, loaded.key_file))
    if loaded.api_key:
        return replace(access, current_header=current_header)
    if _has(user, ("exec", "auth-provider")) and not loaded.cert_file:
        # The client logs a plugin's failure, and would go on as nobody.
        raise DriverError("its credential plugin gave no credentials")
    return access
