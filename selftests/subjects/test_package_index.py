"""uv is the only client of the package index, so its settings and credentials apply to releases.

The index is a mock on loopback. Each of its wheels holds only a `.pth` file, which puts the
packages of this environment on the import path.
"""

import base64
import io
import json
import os
import sys
import sysconfig
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import sklearn

from selftests.helpers import assert_rejected, run_cli, run_gate
from svc_conformance.checks.known import DEFECTS

RELEASE = sklearn.__version__
PYTHON_TAG = f"cp3{sys.version_info.minor}"
WITNESS = DEFECTS["infinite-c"].witness_path
PASSWORD = "open-sesame"

pytestmark = pytest.mark.slow


def build_wheel(name, version, tag):
    """Return the file name and bytes of a mock wheel of `name` at `version`, tagged `tag`."""
    stem = f"{name.replace('-', '_')}-{version}"
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        archive.writestr(f"{stem}.dist-info/METADATA", metadata)
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
        archive.writestr(f"{stem}.pth", sysconfig.get_path("purelib"))
    return f"{stem}-{tag}.whl", content.getvalue()


class IndexHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        name = self.path.strip("/").split("/")[-1]
        if index.credentials and self.headers["Authorization"] != f"Basic {index.credentials}":
            self.send_error(401)
        elif name in index.pages:
            page = {"meta": {"api-version": "1.1"}, "name": name, "files": index.pages[name]}
            self.send_body(json.dumps(page).encode(), "application/vnd.pypi.simple.v1+json")
        elif name in index.files:
            self.send_body(index.files[name], "application/zip")
        else:
            self.send_error(404)

    do_HEAD = do_GET

    def send_body(self, body, content_type):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass


class MockIndex(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), IndexHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/simple"
        self.pages = {}
        self.files = {}
        self.credentials = None

    def add_wheel(
        self, name, version, upload_date="2020-06-01", tag=f"{PYTHON_TAG}-none-any", yanked=False
    ):
        filename, content = build_wheel(name, version, tag)
        self.files[filename] = content
        entry = {"filename": filename, "url": f"/files/{filename}", "hashes": {}, "yanked": yanked}
        if upload_date:
            entry["upload-time"] = f"{upload_date}T12:00:00Z"
        self.pages.setdefault(name, []).append(entry)

    def remove_upload_times(self, *names):
        for name in names:
            for entry in self.pages[name]:
                del entry["upload-time"]

    def require_credentials(self):
        self.credentials = base64.b64encode(f"me:{PASSWORD}".encode()).decode()

    def format_url(self, password):
        return self.url.replace("//", f"//me:{password}@")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """Yield a mock package index with one scikit-learn release.

    Each dependency has three versions, uploaded before that release, and 9 and 30 days after it.
    """
    for name in [name for name in os.environ if name.startswith("UV_")]:
        monkeypatch.delenv(name)
    for name in ("SVC_CONFORMANCE_CACHE", "UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "PYENV_ROOT"):
        monkeypatch.setenv(name, str(tmp_path / name.lower()))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with MockIndex() as server:
        # A setting that is ignored must end at this mock, and not at the public index.
        monkeypatch.setenv("HTTPS_PROXY", server.url.removesuffix("/simple"))
        monkeypatch.setenv("https_proxy", server.url.removesuffix("/simple"))
        server.add_wheel("scikit-learn", RELEASE)
        for name in ("numpy", "scipy", "pandas"):
            server.add_wheel(name, "1", "2019-01-01")
            server.add_wheel(name, "2", "2020-06-10")
            server.add_wheel(name, "3", "2020-07-01")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def replay_witness(directory, release=RELEASE, **env):
    """Return the result of replaying WITNESS on `release`, in `directory` with variables `env`."""
    return run_cli("replay", WITNESS, "--subject", release, cwd=directory, env=env)


def assert_environment_built(result, directory, version="2", names=("numpy", "scipy", "pandas")):
    """Assert that the command `result` succeeded, and built the expected environment.

    The cache under `directory` must contain exactly RELEASE and the packages `names` at `version`.
    """
    assert result.returncode == 0, result.output
    metadata_directories = directory.glob("svc_conformance_cache/**/site-packages/*.dist-info")
    expected = {f"scikit_learn-{RELEASE}", *(f"{name}-{version}" for name in names)}
    assert {path.stem for path in metadata_directories} == expected


@pytest.mark.parametrize(
    ("name", "prefix"), [("UV_INDEX_URL", ""), ("UV_INDEX", ""), ("UV_DEFAULT_INDEX", "mine=")]
)
def test_index_from_an_environment_variable_is_used(index, tmp_path, name, prefix):
    assert_environment_built(replay_witness(tmp_path, **{name: prefix + index.url}), tmp_path)


@pytest.mark.parametrize("settings_path", ["uv.toml", "config/uv/uv.toml"])
def test_index_from_a_file_uses_credentials_from_the_environment(index, tmp_path, settings_path):
    index.require_credentials()
    (tmp_path / settings_path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / settings_path).write_text(
        f'[[index]]\nname = "mine"\nurl = "{index.url}"\ndefault = true'
    )
    result = replay_witness(tmp_path, UV_INDEX_MINE_USERNAME="me", UV_INDEX_MINE_PASSWORD=PASSWORD)
    assert_environment_built(result, tmp_path)


def test_password_in_the_url_is_used_and_not_printed(index, tmp_path):
    index.require_credentials()
    result = replay_witness(tmp_path, UV_DEFAULT_INDEX=index.format_url(PASSWORD))
    assert_environment_built(result, tmp_path)
    assert PASSWORD not in result.output


@pytest.mark.parametrize("error_type", ["wrong password", "bad port", "bad file", "no scheme"])
def test_error_message_contains_no_password(index, tmp_path, error_type):
    index.require_credentials()
    url = index.format_url("hush-hush")
    if error_type == "bad port":
        url = url.replace("/simple", "x/simple")
    if error_type == "bad file":
        (tmp_path / "uv.toml").write_text(f'index-url = "{url}')
    if error_type == "no scheme":
        url = url.removeprefix("http://")
    result = replay_witness(tmp_path, UV_DEFAULT_INDEX=url)
    assert_rejected(result, "uv")
    assert "hush" not in result.output
    assert "401 Unauthorized" in result.output or error_type != "wrong password"


def test_unrelated_files_without_an_upload_time_are_ignored(index, tmp_path):
    index.add_wheel(
        "scikit-learn", RELEASE, upload_date=None, tag=f"{PYTHON_TAG}-{PYTHON_TAG}-win32"
    )
    index.add_wheel("scikit-learn", "0.20.0", upload_date=None)
    assert_environment_built(replay_witness(tmp_path, UV_DEFAULT_INDEX=index.url), tmp_path)


def test_index_without_upload_times_selects_the_oldest_dependencies(index, tmp_path):
    index.remove_upload_times(*index.pages)
    assert_environment_built(replay_witness(tmp_path, UV_DEFAULT_INDEX=index.url), tmp_path, "1")


def test_release_is_built_without_pandas_if_no_wheel_predates_the_cutoff(index, tmp_path):
    del index.pages["pandas"][:2]
    result = replay_witness(tmp_path, UV_DEFAULT_INDEX=index.url)
    assert_environment_built(result, tmp_path, names=["numpy", "scipy"])


def test_bisect_skips_yanked_releases_and_prereleases(index, tmp_path):
    index.add_wheel("scikit-learn", "0.20.1")
    index.add_wheel("scikit-learn", "0.20.2", tag="cp36-none-any")
    index.add_wheel("scikit-learn", "0.20.3", yanked=True)
    index.add_wheel("scikit-learn", "99.0rc1")
    result = run_cli("bisect", WITNESS, cwd=tmp_path, env={"UV_DEFAULT_INDEX": index.url})
    tested_releases = [line.split()[0] for line in result.stdout.split("\n\n")[0].splitlines()]
    assert tested_releases == ["0.20.2", RELEASE], result.output
    assert result.returncode == 0


def test_yanked_release_is_built_if_requested(index, tmp_path):
    index.pages["scikit-learn"][0]["yanked"] = True
    assert_environment_built(replay_witness(tmp_path, UV_DEFAULT_INDEX=index.url), tmp_path)


@pytest.mark.parametrize("with_uv_toml", [False, True])
def test_constraints_of_an_enclosing_project_are_ignored(index, tmp_path, with_uv_toml):
    project = '[project]\nname = "app"\nversion = "1"\n[tool.uv]\n'
    project += 'constraint-dependencies = ["numpy<2"]\noverride-dependencies = ["scipy==1"]'
    (tmp_path / "pyproject.toml").write_text(project)
    (tmp_path / "pins.txt").write_text("pandas<2")
    if with_uv_toml:
        (tmp_path / "uv.toml").write_text(f'index-url = "{index.url}"\nresolution = "lowest"')
    result = replay_witness(
        tmp_path, UV_DEFAULT_INDEX=index.url, UV_CONSTRAINT=str(tmp_path / "pins.txt")
    )
    assert_environment_built(result, tmp_path)


def test_uv_pip_settings_select_the_index_and_overwrite_no_file(index, tmp_path):
    settings = f'[pip]\nindex-url = "{index.url}"\noutput-file = "pins.txt"\nuniversal = true'
    (tmp_path / "uv.toml").write_text(settings)
    (tmp_path / "pins.txt").write_text("flask==3.0.0")
    assert_environment_built(replay_witness(tmp_path), tmp_path)
    assert (tmp_path / "pins.txt").read_text() == "flask==3.0.0"


def test_error_names_the_pythons_that_uv_cannot_download(index, tmp_path):
    index.add_wheel("scikit-learn", "0.20.4", tag="cp36-none-any")
    index.add_wheel("scikit-learn", "0.20.4", tag="cp37-none-any")
    result = replay_witness(tmp_path, "0.20.4", UV_DEFAULT_INDEX=index.url)
    assert_rejected(result, "needs Python 3.7 or 3.6", "uv cannot download", "PATH")


def test_missing_release_error_suggests_an_available_release(index, tmp_path):
    result = replay_witness(tmp_path, "0.20.4", UV_DEFAULT_INDEX=index.url)
    assert_rejected(result, "no release 0.20.4", f"try {RELEASE}")


@pytest.mark.parametrize("source", ["UV_EXCLUDE_NEWER", "a setting of uv"])
def test_error_names_the_exclude_newer_setting_that_excludes_a_release(index, tmp_path, source):
    index.add_wheel("scikit-learn", "0.20.4", upload_date="2019-01-01")
    env = {"UV_DEFAULT_INDEX": index.url}
    if source == "UV_EXCLUDE_NEWER":
        env[source] = "2020-01-01"
    else:
        (tmp_path / "uv.toml").write_text('exclude-newer = "2020-01-01"')
    result = replay_witness(tmp_path, **env)
    assert_rejected(result, f"{source} excludes scikit-learn {RELEASE}", "exclude-newer")


def test_error_names_uv_offline_if_a_release_is_not_cached(index, tmp_path):
    assert_rejected(
        replay_witness(tmp_path, UV_DEFAULT_INDEX=index.url, UV_OFFLINE="1"), "UV_OFFLINE"
    )


def write_adapter(directory, *dependencies):
    path = directory / "port.py"
    path.write_text(
        f"# /// script\n# dependencies = {list(dependencies)}\n# ///\n"
        "OUTPUTS = ['predict']\n"
        "def evaluate(model, queries):\n    return {'predict': model.predict(queries)}\n"
    )
    return path


@pytest.mark.parametrize(
    "variables",
    [
        {"UV_FROZEN": "1"},
        {"UV_LOCKED": "1"},
        {"UV_PYTHON": "3.6", "UV_PROJECT_ENVIRONMENT": "project-environment", "UV_NO_SYNC": "1"},
    ],
    ids=" ".join,
)
def test_adapter_environment_builds_with_uv_project_variables_set(index, tmp_path, variables):
    env = {"UV_DEFAULT_INDEX": index.url} | variables
    result = run_gate("--subject", write_adapter(tmp_path, "pandas"), cwd=tmp_path, env=env)
    assert result.returncode == 0, result.output
    assert list(tmp_path.glob("uv_cache_dir/**/site-packages/pandas-3.dist-info"))
