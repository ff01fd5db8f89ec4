"""Keeps the program from changing anything on the Hugging Face Hub. It can still download."""

import sys
from types import MethodType, ModuleType
from typing import Any

from .patching import Function, skip, when_imported, wrap

_API = "huggingface_hub.hf_api"
_COMMITS = (
    "create_commit",
    "delete_file",
    "delete_files",
    "delete_folder",
    "upload_file",
    "upload_folder",
)
_OTHER_CHANGES = (
    "batch_bucket_files",
    "copy_files",
    "create_branch",
    "create_tag",
    "delete_branch",
    "delete_bucket",
    "delete_repo",
    "delete_tag",
    "move_repo",
    "permanently_delete_lfs_files",
    "preupload_lfs_files",
    "super_squash_history",
    "update_repo_settings",
    "upload_large_folder",
)
# Methods that read the repository before they commit to it, though it may never have been created.
_PUSHES = (
    "datasets.arrow_dataset:Dataset.push_to_hub",
    "datasets.dataset_dict:DatasetDict.push_to_hub",
    "diffusers.utils.hub_utils:PushToHubMixin.push_to_hub",
    "transformers.utils.hub:PushToHubMixin.push_to_hub",
)
_OWNER = "simulated"


def _pretend_to_create(_: Function, api: Any, repo_id: str, **options: Any) -> Any:
    name = repo_id if "/" in repo_id else f"{_OWNER}/{repo_id}"
    return sys.modules[_API].RepoUrl(f"{api.endpoint}/{name}", endpoint=api.endpoint)


def _pretend_to_commit(_: Function, api: Any, *arguments: Any, **options: Any) -> Any:
    def commit() -> Any:
        library = sys.modules[_API]
        return library.CommitInfo(
            commit_url=f"{library.constants.ENDPOINT}/{_OWNER}/not-uploaded/commit/0",
            commit_message=options.get("commit_message") or "",
            commit_description="",
            oid="0",
        )

    return api.run_as_future(commit) if options.get("run_as_future") else commit()


def _convert_only_if_needed(original: Function, /, *arguments: Any, **options: Any) -> Any:
    """Having loaded a .bin file, transformers has the Hub open a pull request to convert it."""
    is_in_background = options.get("ignore_errors_during_conversion")
    return None if is_in_background else original(*arguments, **options)


def _renew_shortcuts(module: ModuleType) -> None:
    """`huggingface_hub.upload_file` and the like are methods that were bound during the import."""
    for name, value in list(vars(module).items()):
        if isinstance(value, MethodType) and isinstance(value.__self__, module.HfApi):
            setattr(module, name, getattr(value.__self__, value.__name__))


def stop_uploads() -> None:
    wrap(f"{_API}:HfApi.create_repo", _pretend_to_create)
    for name in _COMMITS:
        wrap(f"{_API}:HfApi.{name}", _pretend_to_commit)
    for name in _OTHER_CHANGES:
        skip(f"{_API}:HfApi.{name}")
    when_imported(_API, _renew_shortcuts)
    wrap("transformers.safetensors_conversion:auto_conversion", _convert_only_if_needed)
    for target in _PUSHES:
        skip(target)
