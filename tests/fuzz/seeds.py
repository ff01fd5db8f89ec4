"""Writes the first inputs of each fuzz target, a folder for each: seeds.py FOLDER"""

import gzip
import json
import pickle
import random
import sys
from pathlib import Path

from test_diagnose import leaking, pinning
from test_explain import CAULKS, WARNING, modern, wrapped
from test_formats import JSON, RMM, change, page, span, zstd
from test_notes import HOLDER, PROCESS, PROGRAM, SHORTAGE, at
from test_snapshot import event, mid_run
from test_text_trace import VERSION_1


def rich_snapshot():
    snapshot = mid_run()
    events = snapshot["device_traces"][0]
    events += [event(action, 200, 20) for action in ("segment_map", "segment_unmap", "empty_cache")]
    frames = [{"filename": "a.py", "name": "forward", "line": 3}]
    for time, each in enumerate(events):
        each |= {"frames": frames, "time_us": time, "pool_id": (0, time % 2)}
    device = {"total": 1 << 30, "outside": 5, "shortage": SHORTAGE}
    device |= {"holders": [HOLDER | at(0, 10)], "are_names_of_refusal": True}
    return snapshot | {
        "external_annotations": [{"name": "Optimizer.step#", "stage": "START", "time_us": 2}],
        "allocator_settings": {"max_split_size": 1 << 27, "expandable_segments": False},
        "caulk": {"devices": [device], "caveats": ["a"], "process": PROCESS, "program": PROGRAM},
    }


PROFILE = [change(1, 5, 1, 9), span("a.py(1): f", 0, 9), change(2, -5, 1, 4), change(3, 2)]
SMALL = pickle.dumps(mid_run())
SEEDS = {
    "pickle": [SMALL, *(pickle.dumps(rich_snapshot(), protocol) for protocol in (2, 5))],
    "json": [JSON, json.dumps(rich_snapshot()), json.dumps({"traceEvents": PROFILE})],
    "text": [
        VERSION_1,
        RMM,
        "caulk-trace 1\nprocess id=a occasion=exit\nprogram uses_autocast=true\nwrapped\ntime 0\n"
        "names_of_refusal\nholder 0 name=x shape=2,3 kept_at.line=4\nalloc a 5\nholds 0 a\ntime 9\n"
        "oom 7\nshortage allocated=512 limit=1KiB during_capture=true\n",
        "\n".join(leaking(6).lines),
        "\n".join(pinning().lines).replace("4194304000", "419430400").replace("6000MiB", "600MiB"),
        "caulk-trace 1 recorded\nlayout\nsegment 0x200000 4MiB pages\nlive 0x200000 5 block=512\n"
        "obtain 0x600000 2MiB small\nmark step\nrelease 0x400000 2MiB pages\nend\n",
    ],
    "wrappers": [gzip.compress(SMALL, mtime=0), zstd(SMALL), page(SMALL), RMM.encode("utf-16")],
    "message": [
        modern(more="Process 5 has 2.00 GiB memory in use. 9.00 GiB allowed; "),
        wrapped("\x1b[36m[rank1]: "),
        WARNING.format(5),
        CAULKS,
        "OOMs: 1 | cudaMalloc retries: 1\nAllocated memory | 5 MiB | 6 MiB",
    ],
    "options": [
        "caulk:backing=segments,max_split_size=128MiB,divisions=4,gc_threshold=50%,limit=1GiB",
        "caulk:page_size=4MiB,headroom=2%,max_slack=1%",
        "pytorch:max_split_size_mb:64,roundup_power2_divisions:[1:2,>:4],expandable_segments:True",
        "pytorch:large_segment_size_mb:24,per_process_memory_fraction:0.9",
        "cub:bin_growth=2,min_bin=9,max_bin=30,max_cached=1GiB",
        "rmm-pool:initial=8MiB,maximum=1GiB",
        "bfc:initial=50%",
    ],
    "allocator": [random.Random(seed).randbytes(600) for seed in range(8)],
}

for target, seeds in SEEDS.items():
    folder = Path(sys.argv[1], target)
    folder.mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (folder / f"seed{index}").write_bytes(seed if isinstance(seed, bytes) else seed.encode())
