"""Published tables are read at their pinned commit, from a folder that stands in for GitHub."""

import shutil
import subprocess

import pytest
from score.tables import Repository, is_kept_apart


def git(folder, *words):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *words]
    return subprocess.check_output(command, cwd=folder, text=True).strip()


def publish(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "--message=Add rows")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def origin(tmp_path, monkeypatch):
    settings = tmp_path / "gitconfig"
    settings.write_text(
        f'[url "{tmp_path.as_uri()}/"]\ninsteadOf = https://github.com/\n'
        "[uploadpack]\nallowFilter = true\nallowAnySHA1InWant = true\n"
    )
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(settings))
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    folder = tmp_path / "owner/name"
    folder.mkdir(parents=True)
    git(folder, "init")
    return folder


def test_each_commit_is_read_as_it_was(origin, tmp_path):
    first = publish(origin, {"rows/a b.csv": "1\n", "rows/old/é.csv": "", "README": ""})
    second = publish(origin, {"rows/a b.csv": "2\n", "rows/new.csv": ""})
    old, new = (Repository("owner/name", each, tmp_path / "clones") for each in (first, second))
    assert old.files("rows") == ["rows/a b.csv", "rows/old/é.csv"]
    assert (old.read("rows/a b.csv"), new.read("rows/a b.csv")) == ("1\n", "2\n")


def test_a_failed_fetch_says_so_and_is_tried_again_but_a_good_one_is_kept(origin, tmp_path):
    table = Repository("owner/name", publish(origin, {"a.csv": "1\n"}), tmp_path / "clones")
    away = origin.rename(tmp_path / "away")
    with pytest.raises(SystemExit, match=f"cannot read owner/name at {table.commit[:8]}.*fetch"):
        table.read("a.csv")
    away.rename(origin)
    assert table.read("a.csv") == "1\n"
    shutil.rmtree(origin)
    assert table.read("a.csv") == "1\n"
    with pytest.raises(SystemExit, match=r"b\.csv"):
        table.read("b.csv")


def test_the_split_is_about_even_and_never_moves():
    # If it moved, rows that were tuned on would be reported as unseen.
    assert sum(is_kept_apart(f"row {number}") for number in range(1000)) == 471
