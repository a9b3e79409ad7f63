"""The cache of installed servers."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sessionstore_testkit import services
from sessionstore_testkit.services import install

from .test_servers import use_cosmos, use_dynamodb


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SESSIONSTORE_CACHE_DIR", str(tmp_path / "a cache"))
    return tmp_path / "a cache"


def test_racing_installs_build_once_and_all_see_it_finished(capsys):
    builds, together = [], threading.Barrier(8)

    def build(directory):
        builds.append(directory)
        threading.Event().wait(0.1)
        (directory / "program").touch()

    def use(_):
        together.wait()
        return (install.cached("thing", "a thing", build) / "program").exists()

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(use, range(8)))
    assert len(builds) == 1
    assert capsys.readouterr().err.count("installing a thing") == 1


def test_an_interrupted_install_starts_again_from_nothing():
    def interrupted(directory):
        (directory / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install.cached("thing", "a thing", interrupted)
    directory = install.cached("thing", "a thing", lambda path: (path / "whole").touch())
    assert (directory / "whole").exists()
    assert not (directory / "half").exists()


def test_what_another_user_must_run_is_kept_outside_a_private_cache(cache, tmp_path):
    tmp_path.chmod(0o700)
    assert install.cache_directory() == cache
    assert not install.cache_directory(public=True).is_relative_to(tmp_path)


def test_a_failed_download_is_one_line_with_a_remedy(monkeypatch, tmp_path):
    (tmp_path / "rattler.py").write_text(
        "def Gateway(cache_dir): raise RuntimeError('no route\\nto host')\n"
        "VirtualPackage = install = solve = None\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("SESSIONSTORE_TEST_DOCKER", "0")
    monkeypatch.delenv("SESSIONSTORE_TEST_REDIS_URL", raising=False)
    expected = r"^Cannot start redis: .*conda-forge: no route to host\. .*_TEST_REDIS_URL[^\n]*$"
    with pytest.raises(services.ServiceError, match=expected), services.start("redis"):
        pass


def test_a_cache_that_cannot_be_made_names_the_variable_that_moves_it(cache):
    cache.touch()
    with pytest.raises(services.ServiceError, match="SESSIONSTORE_CACHE_DIR"):
        install.cached("thing", "a thing", print)


def test_a_missing_system_program_names_its_package():
    with pytest.raises(services.ServiceError, match="apt-get install its-package"):
        install.system_program("sessionstore-no-such-program", "its-package")


@pytest.mark.slow
def test_moto_gets_an_environment_of_its_own_when_missing(cache, monkeypatch):
    monkeypatch.setattr("sessionstore_testkit.services.cloud.find_spec", lambda name: None)
    with services.start("dynamodb", local=True) as service:
        assert str(service.processes[0].command[0]).startswith(str(cache))
        assert use_dynamodb(service.url, write=True)


@pytest.mark.slow
def test_node_is_installed_when_missing(cache, monkeypatch):
    monkeypatch.setattr("shutil.which", lambda *arguments, **keywords: None)
    with services.start("cosmos", local=True) as service:
        assert str(service.processes[0].command[0]).startswith(str(cache))
        assert use_cosmos(service.url, write=True)


@pytest.mark.parametrize("installed", ["5.1.22", "6.0.0"])
def test_a_moto_of_another_version_is_passed_over(monkeypatch, installed):
    def install(name, *requirements):
        raise services.ServiceError(f"would install {requirements[0]}")

    monkeypatch.setattr("sessionstore_testkit.services.cloud.version", lambda _: installed)
    monkeypatch.setattr("sessionstore_testkit.services.install.python_with", install)
    with (
        pytest.raises(services.ServiceError, match=r"would install moto.*>=5\.2\.2"),
        services.start("dynamodb", local=True),
    ):
        pass
