"""Hands a hollow checkpoint to `from_pretrained`, where a model has nothing but its config.

The checkpoint lies in a temporary folder, since the model's own may be read-only, and is made for
the very class and config that are being loaded. Both are known only to the caller's frame.
"""

import contextlib
import copy
import json
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NoReturn

from ..effects.patching import Function, when_imported, wrap
from .checkpoints import has_config_alone, tensors_of, write_checkpoint
from .notes import note_hollow

_TRANSFORMERS = "transformers.modeling_utils"
_DIFFUSERS = "diffusers.models.modeling_utils"
_INDEX = "hollow.index.json"
_DTYPES_OF_VARIANTS = {"fp16": "float16", "bf16": "bfloat16"}


class Loaders:
    def __init__(self, folder: Path, refuse: Callable[[str], NoReturn]) -> None:
        self._folder = folder
        self._refuse = refuse

    def watch(self) -> None:
        wrap(f"{_TRANSFORMERS}:_get_resolved_checkpoint_files", self._files_for_transformers)
        wrap(f"{_DIFFUSERS}:_fetch_index_file", self._index_for_diffusers)
        wrap(f"{_DIFFUSERS}:_get_checkpoint_shard_files", _shards_for_diffusers)
        wrap("diffusers.pipelines.pipeline_loading_utils:_identify_model_variants", _with_variants)
        when_imported("diffusers.pipelines.pipeline_utils", _accept_snapshots_without_weights)

    def _files_for_transformers(self, original: Function, /, *arguments: Any, **asked: Any) -> Any:
        call = _variables_of_loader(_TRANSFORMERS)
        source = _config_alone(asked | (asked.get("download_kwargs") or {}))
        names_a_file = asked.get("gguf_file") or asked.get("transformers_explicit_filename")
        if call is None or source is None or names_a_file:
            return original(*arguments, **asked)
        config = copy.deepcopy(call["config"])

        def build() -> Any:
            # Or the parts of a composite model would be sharded under DeepSpeed as they are made.
            unsharded = getattr(
                sys.modules[_TRANSFORMERS], "set_zero3_state", contextlib.nullcontext
            )
            with unsharded():
                return call["cls"](config, *call["model_args"], **call["model_kwargs"])

        return _shards_of(self._make(source, build, asked.get("variant")))

    def _index_for_diffusers(self, original: Function, /, *arguments: Any, **asked: Any) -> Any:
        call, source = _variables_of_loader(_DIFFUSERS), _config_alone(asked)
        if call is None or source is None or call.get("use_flashpack"):
            return original(*arguments, **asked)

        def build() -> Any:
            return call["cls"].from_config(copy.deepcopy(call["config"]), **call["unused_kwargs"])

        return self._make(source, build, asked.get("variant"))

    def _make(self, source: Path, build: Callable[[], Any], variant: str | None) -> Path:
        """Returns the checkpoint's index."""
        import torch

        name, config = _name_of(source), json.loads((source / "config.json").read_bytes())
        if quantization := _setting(config, "quantization_config"):
            # The oldest configs name no method, since there was only one.
            method = quantization.get("quant_method", "bitsandbytes")
            self._refuse(
                f"{name!r} is quantized with {method}, and a config alone does not say what such a "
                "checkpoint holds. Its headers do: load it by its name on the Hub, online"
            )
        stated = _setting(config, "dtype") or _setting(config, "torch_dtype")
        dtype = getattr(torch, str(_DTYPES_OF_VARIANTS.get(variant or "", stated)), torch.float32)
        tensors = tensors_of(build, dtype)
        # The shared folder is really written, but what is beside it is in the shadow.
        index = Path(tempfile.mkdtemp(prefix="hollow-", dir=self._folder.parent)) / _INDEX
        note_hollow(self._folder, name, index.parent)
        index.write_text(json.dumps(write_checkpoint(tensors, index.parent)))
        return index


def _variables_of_loader(module: str) -> dict[str, Any] | None:
    """Those of the module's `from_pretrained`, if that has called the function which is wrapped."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals["__name__"].startswith("caulk."):
        frame = frame.f_back
    if frame is None or frame.f_globals["__name__"] != module:
        return None
    return dict(frame.f_locals) if frame.f_code.co_name == "from_pretrained" else None


def _config_alone(asked: dict[str, Any]) -> Path | None:
    """The folder that the model is loaded from, if it has no weights and cannot get them."""
    model, subfolder = asked.get("pretrained_model_name_or_path"), asked.get("subfolder") or ""
    if model is None or os.path.isfile(model):
        return None
    hub = sys.modules["huggingface_hub"]
    if os.path.isdir(model):
        folder = Path(model, subfolder)
    elif asked.get("local_files_only") or hub.constants.HF_HUB_OFFLINE:
        revision = asked.get("revision")
        config = hub.try_to_load_from_cache(
            str(model),
            os.path.join(subfolder, "config.json"),
            cache_dir=asked.get("cache_dir"),
            revision=getattr(revision, "resolved", revision),
        )
        if not isinstance(config, str):
            return None
        folder = Path(config).parent
    else:
        return None
    return folder if has_config_alone(folder) else None


def _setting(config: dict[str, Any], key: str) -> Any:
    """A model of several modalities may have it only for its text."""
    return config.get(key) or (config.get("text_config") or {}).get(key)


def _name_of(folder: Path) -> str:
    folder = Path(os.path.abspath(folder))
    for each in folder.parents:
        if each.name == "snapshots" and each.parent.name.startswith("models--"):
            return each.parent.name.removeprefix("models--").replace("--", "/")
    if (folder.parent / "model_index.json").is_file():
        folder = folder.parent
    return os.path.relpath(folder) if Path.cwd() in folder.parents else str(folder)


def _shards_of(index: Path) -> tuple[list[str], dict[str, Any]]:
    """As both libraries describe a sharded checkpoint."""
    files = json.loads(index.read_text())
    paths = [str(index.parent / name) for name in sorted(set(files.values()))]
    return paths, {"all_checkpoint_keys": list(files), "weight_map": files}


def _shards_for_diffusers(original: Function, /, model: Any, index: Any, **asked: Any) -> Any:
    return _shards_of(index) if Path(index).name == _INDEX else original(model, index, **asked)


def _with_variants(original: Function, /, folder: str, variant: str | None, config: Any) -> Any:
    """A part of a pipeline that has no weights has them in any variant."""
    parts = (name for name in config if variant and has_config_alone(Path(folder, name)))
    return dict.fromkeys(parts, variant) | original(folder, variant, config)


def _accept_snapshots_without_weights(pipelines: ModuleType) -> None:
    """Offline, a pipeline asks for its whole snapshot before it loads any part."""
    download = pipelines.snapshot_download

    def download_what_there_is(*arguments: Any, **options: Any) -> Any:
        try:
            return download(*arguments, **options)
        except FileNotFoundError as error:
            snapshot = getattr(error, "snapshot_path", None)
            if snapshot is None or not any(map(has_config_alone, Path(snapshot).iterdir())):
                raise
            return snapshot

    pipelines.snapshot_download = download_what_there_is  # type: ignore[attr-defined]
