"""Fixtures that run one script under `caulk run`, in a new interpreter."""

import sys

import pytest
from conftest import BUILD
from harness import finish, launch, script


@pytest.fixture
def folder(tmp_path):
    """Where the job's recordings go."""
    return tmp_path / "snapshots"


@pytest.fixture
def start(tmp_path, folder):
    def start_job(source, *options, through=(), **environment):
        job = [sys.executable, *through, script(tmp_path, source)]
        return launch(BUILD / "bin/caulk", "run", "-o", folder, *options, "--", *job, **environment)

    return start_job


@pytest.fixture
def run_job(start):
    def run_to_end(source, *options, status=0, **environment):
        done = finish(start(source, *options, **environment))
        assert done.returncode == status, done.stderr
        return done

    return run_to_end
