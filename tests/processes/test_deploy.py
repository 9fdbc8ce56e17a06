"""deploy/ as a real API server and promtool read it. No pod runs."""

import secrets
import subprocess
from contextlib import ExitStack, suppress

import pytest
import requests
import yaml

from tests.postgres import free_port
from tests.programs import program
from tests.server import ROOT, eventually

PLURALS = {"Deployment": "deployments", "Service": "services", "Pod": "pods"}
PLURALS |= {"PodDisruptionBudget": "poddisruptionbudgets"}


@pytest.fixture
def cluster(tmp_path):
    """Creates objects in a namespace that enforces the strictest Pod Security Standard."""
    store, peers, port = (f"http://127.0.0.1:{free_port()}", free_port(), free_port())
    token, key = secrets.token_hex(), tmp_path / "key"
    subprocess.run([program("openssl"), "genrsa", "-out", key, "2048"], check=True)
    (tmp_path / "tokens").write_text(f"{token},test,test,system:masters\n")
    etcd = [program("etcd"), f"--listen-client-urls={store}", f"--advertise-client-urls={store}"]
    etcd += [f"--listen-peer-urls=http://127.0.0.1:{peers}"]
    server = [program("kube-apiserver"), f"--etcd-servers={store}", f"--secure-port={port}"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--cert-dir=."]
    server += ["--endpoint-reconciler-type=none", "--token-auth-file=tokens"]
    server += ["--service-account-issuer=test", "--disable-admission-plugins=ServiceAccount"]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    with ExitStack() as stack:
        for command in (etcd, server):
            process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
        session, url = stack.enter_context(requests.Session()), f"https://127.0.0.1:{port}"
        session.trust_env, session.verify = False, str(tmp_path / "apiserver.crt")
        session.headers["Authorization"] = f"Bearer {token}"

        def is_ready():
            assert process.poll() is None
            with suppress(OSError):
                return session.get(f"{url}/readyz").ok

        def create(document):
            version = document["apiVersion"]
            path = f"{'apis' if '/' in version else 'api'}/{version}/namespaces/test"
            return session.post(
                f"{url}/{path}/{PLURALS[document['kind']]}?fieldValidation=Strict", json=document
            )

        eventually(is_ready, 120, pause=0.2)
        space = {"name": "test", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        session.post(f"{url}/api/v1/namespaces", json={"metadata": space}).raise_for_status()
        yield create


def test_an_api_server_accepts_the_base_and_its_pods(cluster):
    built = subprocess.check_output([program("kustomize"), "build", ROOT / "deploy/kubernetes"])
    documents = list(yaml.safe_load_all(built))
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": it["metadata"]}
        | {"spec": it["spec"]["template"]["spec"]}
        for it in documents
        if it["kind"] == "Deployment"
    ]
    assert len(pods) == 2
    for document in documents + pods:
        reply = cluster(document)
        assert (reply.status_code, reply.headers.get("Warning")) == (201, None), reply.text
    del pods[0]["spec"]["securityContext"]
    assert cluster(pods[0]).status_code == 403


def test_the_alerts_fire_when_they_should(tmp_path):
    promtool = program("promtool")
    subprocess.run([promtool, "test", "rules", ROOT / "tests/processes/alerts.yml"], check=True)
    for name in ("prometheus.yml", "alerts.yml"):
        (tmp_path / name).write_text((ROOT / "deploy" / name).read_text())
    (tmp_path / "weightd.key").touch()
    subprocess.run([promtool, "check", "config", tmp_path / "prometheus.yml"], check=True)
