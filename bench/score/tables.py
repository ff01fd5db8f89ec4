"""Reads published tables from their repositories, and splits their rows."""

import hashlib
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

CLONES = Path(__file__).resolve().parents[2] / ".deps/tables"


@dataclass(frozen=True)
class Repository:
    """A repository on GitHub, at one commit, which is fetched when it is first read."""

    name: str  # OWNER/NAME
    commit: str  # In full: a server takes no abbreviation.
    clones: Path = CLONES

    def read(self, path: str) -> str:
        self._fetch_if_missing()
        return self._git("cat-file", "blob", f"{self.commit}:{path}")

    def files(self, folder: str) -> list[str]:
        """The paths, from the repository's root, of all the files under the folder."""
        self._fetch_if_missing()
        names = self._git("ls-tree", "-r", "-z", "--name-only", f"{self.commit}:{folder}")
        return [os.path.join(folder, name) for name in names.split("\0") if name]

    @property
    def _clone(self) -> Path:
        return self.clones / self.name.replace("/", "+")

    def _fetch_if_missing(self) -> None:
        # Git writes a tag last, so a fetch that was cut short is tried again.
        tag = f"refs/tags/pinned-{self.commit}"
        if self._clone.exists() and self._run("show-ref", "--verify", tag).returncode == 0:
            return
        self._clone.mkdir(parents=True, exist_ok=True)
        self._git("init", "--bare")
        self._git("config", "remote.origin.url", f"https://github.com/{self.name}")
        # Without the files' contents: git fetches and keeps each one when it is first read.
        self._git("fetch", "--depth=1", "--filter=blob:none", "origin", f"{self.commit}:{tag}")

    def _git(self, verb: str, *arguments: str) -> str:
        done = self._run(verb, *arguments)
        if done.returncode != 0:
            raise SystemExit(
                f"cannot read {self.name} at {self.commit[:8]}, as git {verb} failed:\n"
                + done.stderr.strip()
            )
        return done.stdout

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["git", f"--git-dir={self._clone}", *arguments],
            # GitHub asks for a password where a repository is gone.
            env=os.environ | {"GIT_TERMINAL_PROMPT": "0"},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )


def is_kept_apart(name: str) -> bool:
    """Whether a row is only reported. The others, about half, may be looked at while tuning."""
    return hashlib.sha256(name.encode()).digest()[0] % 2 == 1
