"""An S3 server on loopback (SeaweedFS), and a proxy that records and alters its answers."""

import os
import socket
import subprocess
import threading
import uuid
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from testbed.servers import get, require, wait_until

SEAWEEDFS_HOME = Path(os.environ.get("SEAWEEDFS_PREFIX", Path.home() / ".cache/ontarget/seaweedfs"))
KEY_ID = "TESTKEYID0123456789"
SECRET = "test-secret-0123456789"
REGION = "us-east-1"
# With these, no client looks for credentials or a region anywhere else.
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": KEY_ID,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": REGION,
    "AWS_DEFAULT_REGION": REGION,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_PORTS = [
    f"{service}.port{protocol}"
    for service in ("s3", "master", "volume", "filer")
    for protocol in ("", ".grpc")
]


class S3:
    """One bucket on a running server."""

    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.bucket = "lake"
        self.client = boto3.client(
            "s3",
            REGION,
            endpoint_url=endpoint,
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET,
        )

    def new_folder(self):
        return f"s3://{self.bucket}/{uuid.uuid4().hex}"

    def put(self, url, content):
        self.client.put_object(Bucket=self.bucket, Key=self._key(url), Body=content)

    def delete(self, url):
        self.client.delete_object(Bucket=self.bucket, Key=self._key(url))

    def _key(self, url):
        return url.removeprefix(f"s3://{self.bucket}/")

    def is_ready(self):
        get(self.endpoint)
        try:
            if not self.client.list_buckets().get("Buckets"):
                self.client.create_bucket(Bucket=self.bucket)
            self.put("ready", b"yes")
        except (BotoCoreError, ClientError):
            return False
        return True


def _free_ports(count):
    """Held all at once, so that they differ."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


@contextmanager
def s3_server(folder):
    ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
    command = [
        require(str(SEAWEEDFS_HOME / "bin/weed")),
        "server",
        f"-dir={folder}",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-filer",
        "-s3",
        "-s3.port.iceberg=0",
        "-s3.localSocket=s3.sock",
        "-filer.localSocket=filer.sock",
        *(f"-{option}={port}" for option, port in ports.items()),
    ]
    with (folder / "weed.log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, env=os.environ | ENVIRONMENT, stdout=log, stderr=log
        )
    try:
        s3 = S3(f"http://127.0.0.1:{ports['s3.port']}")
        wait_until(s3.is_ready, what=f"SeaweedFS in {folder}")
        yield s3
    finally:
        server.kill()
        server.wait()


class Proxy:
    """Passes reads on to the server, and refuses writes.

    Replace `alter(path, status, body) -> (status, body)` to spoil an answer.
    """

    def __init__(self, endpoint):
        self.requests = []
        self.alter = lambda path, status, body: (status, body)
        proxy = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                proxy.requests.append(self.path)
                server = HTTPConnection(urlsplit(endpoint).netloc)
                server.request(self.command, self.path, headers=dict(self.headers))
                answer = server.getresponse()
                status, body = proxy.alter(self.path, answer.status, answer.read())
                server.close()
                headers = dict(answer.getheaders())
                headers.pop("Transfer-Encoding", None)
                if self.command == "GET":
                    headers["Content-Length"] = str(len(body))
                self.send_response_only(status)
                for name, value in (headers | {"Connection": "close"}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_HEAD = do_GET

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def take_fetched(self):
        """The objects that were asked for since the last call."""
        fetched = {path for path in self.requests if "list-type=" not in path}
        self.requests.clear()
        return fetched
