"""AI Object Storage: a real S3 server, seaweedfs, behind a front that adds CoreWeave's rules.

seaweedfs checks signatures and holds buckets, objects and multipart uploads. It knows nothing of
CoreWeave's principals, so the front holds bucket policies, and denies what one does not allow.
"""

import contextlib
import fnmatch
import http.client
import json
import threading
from collections import Counter
from urllib.parse import parse_qs, urlsplit

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from kimi_serving.rehearsal._processes import free_port, kill, spawn
from kimi_serving.rehearsal._toolchain.packages import Package
from kimi_serving.rehearsal._web import Handler, Server
from tests.mocks.coreweave_api import ORG, ZONE
from tests.support import eventually

SEAWEEDFS = Package("seaweedfs", ("seaweedfs",))
INFERENCE = {"CW": ["arn:aws:iam::cw4637:coreweave/uvAGGQSxxXeeQBJzcGsD9"]}
KEY_ID, SECRET_KEY = "CWMOCKKEY", "CW-SECRET-storage"


@contextlib.contextmanager
def seaweedfs(folder):
    """Its S3 port."""
    keys = {"accessKey": KEY_ID, "secretKey": SECRET_KEY}
    owner = {"name": "owner", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [owner]}))
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    command = [
        *(SEAWEEDFS.program("weed"), "server", f"-dir={folder}", "-filer", "-s3"),
        *(
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-s3.ip.bind=127.0.0.1",
            "-master.telemetry=false",
        ),
        *(f"-s3.config={folder / 's3.json'}", "-s3.port.iceberg=0", "-master.raftHashicorp"),
        *("-master.electionTimeout=1s", "-master.volumeSizeLimitMB=256", "-volume.max=500"),
        "-volume.minFreeSpace=0",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    process = spawn(command, folder / "weed.log", {"HOME": str(folder)}, folder)
    s3 = _client(ports["s3.port"])

    def takes_writes():
        assert process.poll() is None, (folder / "weed.log").read_text()[-2000:]
        with contextlib.suppress(BotoCoreError, ClientError):
            with contextlib.suppress(ClientError):
                s3.create_bucket(Bucket="probe")
            return s3.put_object(Bucket="probe", Key="probe", Body=b"probe")

    try:
        eventually(takes_writes, 90)
        yield ports["s3.port"]
    finally:
        kill(process)


def _client(port):
    config = Config(
        proxies={}, retries={"total_max_attempts": 1}, request_checksum_calculation="when_required"
    )
    session = boto3.Session(KEY_ID, SECRET_KEY, region_name="us-east-1")
    return session.client("s3", endpoint_url=f"http://127.0.0.1:{port}", config=config)


class MockStorage:
    keys = {"AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY, "Token": ""}

    def __init__(self, port):
        self.port = port
        self.s3 = _client(port)
        """Straight to seaweedfs, past every policy."""
        self.policies = {}
        self.actions = []
        self.lose_answers_to = []
        """For each entry, one request whose method and path hold that text gets no answer."""
        self.deny_next = {}
        """Action to how many more of its requests are denied, as while a new policy spreads."""
        self.stray_404s = {}
        """Method to how many more of its requests for an object get a proxy's 404 page."""
        self.halt = None
        """A key's ending. The next long read of it stops halfway, until `resume` is set."""
        self.halted, self.resume = threading.Event(), threading.Event()
        self.read_bytes = Counter()
        """By the last part of the key, leaving out reads of one byte."""
        self._server = Server(("127.0.0.1", 0), type("Front", (_Front,), {"storage": self}))
        self.url = self._server.url

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.resume.set()
        self._server.stop()

    def put(self, bucket, objects):
        with contextlib.suppress(ClientError):
            self.s3.create_bucket(Bucket=bucket)
        for key, content in objects.items():
            self.s3.put_object(Bucket=bucket, Key=key, Body=content)

    def objects(self, bucket, prefix=""):
        listed = self.s3.list_objects_v2(Bucket=bucket, Prefix=prefix).get("Contents", [])
        return [item["Key"] for item in listed]

    def content(self, bucket, key):
        return self.s3.get_object(Bucket=bucket, Key=key)["Body"].read()

    def unfinished(self, bucket):
        return [u["Key"] for u in self.s3.list_multipart_uploads(Bucket=bucket).get("Uploads", [])]

    def inference_may_read(self, bucket):
        needs = (("s3:ListBucket", bucket), ("s3:GetObject", f"{bucket}/any"))
        return all(self._allows(bucket, INFERENCE, "cw4637", *need) for need in needs)

    def owner_may(self, bucket, action, resource):
        return bucket not in self.policies or self._allows(bucket, None, ORG, action, resource)

    def _allows(self, bucket, principal, org, action, resource):
        effects = {
            each["Effect"]
            for each in self.policies.get(bucket, {}).get("Statement", [])
            if each["Principal"] in ("*", principal)
            if any(fnmatch.fnmatch(action, allowed) for allowed in each["Action"])
            if any(fnmatch.fnmatch(f"arn:aws:s3:::{resource}", name) for name in each["Resource"])
            if org
            in each.get("Condition", {}).get("StringEquals", {}).get("cw:PrincipalOrgID", [org])
        }
        return effects == {"Allow"}


def _action(method, has_key, query):
    if "policy" in query:
        return f"s3:{method.capitalize()}BucketPolicy"
    if not has_key:
        listing = "s3:ListBucketMultipartUploads" if "uploads" in query else "s3:ListBucket"
        return {"PUT": "s3:CreateBucket", "DELETE": "s3:DeleteBucket"}.get(method, listing)
    if method == "DELETE":
        return "s3:AbortMultipartUpload" if "uploadId" in query else "s3:DeleteObject"
    return "s3:GetObject" if method in ("GET", "HEAD") else "s3:PutObject"


class _Front(Handler):
    storage: MockStorage

    def do_GET(self):
        url, body, storage = urlsplit(self.path), self.body(), self.storage
        bucket, _, key = url.path[1:].partition("/")
        action = _action(self.command, bool(key), parse_qs(url.query, keep_blank_values=True))
        storage.actions.append(action)
        if key and storage.stray_404s.get(self.command):
            storage.stray_404s[self.command] -= 1
            return self.reply(404, b"<html><h1>404 Not Found</h1></html>")
        if action == "s3:PutBucketPolicy":
            storage.policies[bucket] = json.loads(body)
            return self.reply(204, b"")
        if storage.deny_next.get(action):
            storage.deny_next[action] -= 1
            return self.refuse(403, "AccessDenied")
        if not storage.owner_may(bucket, action, f"{bucket}/{key}".rstrip("/")):
            return self.refuse(403, "AccessDenied")
        if action == "s3:GetBucketPolicy":
            policy = storage.policies.get(bucket)
            return self.reply(200, policy) if policy else self.refuse(404, "NoSuchBucketPolicy")
        if action == "s3:CreateBucket" and f"<LocationConstraint>{ZONE}<".encode() not in body:
            return self.refuse(400, "InvalidLocationConstraint")
        self.forward(body)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def refuse(self, status, code):
        self.reply(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode())

    def forward(self, body):
        headers = {name: value for name, value in self.headers.items() if name != "Expect"}
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.storage.port)) as link:
            link.request(self.command, self.path, body, headers)
            answer = link.getresponse()
            content = answer.read()
        for words in self.storage.lose_answers_to:
            if all(word in self.requestline for word in words.split()):
                self.storage.lose_answers_to.remove(words)
                self.close_connection = True
                return
        own = ("content-length", "transfer-encoding", "connection", "date", "server")
        kept = {name: value for name, value in answer.getheaders() if name.lower() not in own}
        self.start_reply(
            answer.status, kept, int(answer.getheader("Content-Length") or len(content))
        )
        storage, path = self.storage, urlsplit(self.path).path
        if self.command == "GET" and answer.status < 300 and len(content) > 1:
            if storage.halt and path.endswith(storage.halt) and len(content) > 1 << 20:
                storage.halt, content, self.close_connection = (
                    None,
                    content[: len(content) // 2],
                    True,
                )
                storage.read_bytes[path.rpartition("/")[2]] += len(content)
                self.wfile.write(content)
                storage.halted.set()
                storage.resume.wait()
                return
            storage.read_bytes[path.rpartition("/")[2]] += len(content)
        self.wfile.write(content)
