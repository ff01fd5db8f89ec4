import json
import re
import textwrap

import pytest
from conftest import GIB, MIB, SHARED_TRACES, caulk, needs_shared, refusal, screen

SHARED_MESSAGES = SHARED_TRACES.parent / "messages"


def modern(request="1.50 GiB", free="512.00 MiB", allocated="18.00 GiB", idle="5.00 GiB", more=""):
    return (
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {request}. GPU 1 has a "
        f"total capacity of 24.00 GiB of which {free} is free. {more}Of the allocated memory "
        f"{allocated} is allocated by PyTorch, and {idle} is reserved by PyTorch but unallocated."
    )


FULL = modern(allocated="22.90 GiB", idle="100.00 MiB")
FIELDS = {
    "requested": 1536 * MIB,
    "total": 24 * GIB,
    "free": 512 * MIB,
    "allocated": 18 * GIB,
    "reserved_unallocated": 5 * GIB,
    "device": 1,
}


def explain(text):
    return json.loads(screen("explain", "--json", input=text))["messages"]


def wrapped(prefix, suffix=""):
    return "\n".join(prefix + line + suffix for line in textwrap.wrap(modern(), 31))


@pytest.mark.parametrize(
    "text",
    [
        modern(),
        "\n".join(modern()[at : at + 7] for at in range(0, len(modern()), 7)),
        wrapped("> "),
        wrapped("# "),
        wrapped("\u2502 ", " \u2502"),
        wrapped("[rank2]: "),
        wrapped("app-1  | 2026-01-02T03:04:05.678Z "),
        wrapped("\x1b[36m(Worker pid=77)\x1b[0m ERROR 06-05 06:18:13 [worker.py:470] "),
        json.dumps(json.dumps({"error": wrapped("\x1b[31m", "\x1b[0m")})),
        wrapped("    '", " '"),
        modern().replace(" ", "\u00a0").replace("1.50", "**1.50**"),
        modern().replace(" ", "&nbsp;"),
        modern().replace("GPU 1", "GPU \x01"),
        modern().lower(),
        modern()[modern().index("Tried") :],
    ],
)
def test_however_it_is_pasted(text):
    (message,) = explain(text)
    assert (message["fields"], message["verdict"]) == (FIELDS, "fragmentation")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_however_it_is_saved(write, encoding):
    path = write(wrapped("", "\r").encode(encoding))
    assert json.loads(screen("explain", path, "--json"))["messages"][0]["fields"] == FIELDS


def test_a_message_cut_short_never_gets_a_wrong_figure_or_verdict():
    whole = modern()
    for end in range(whole.index("Tried"), len(whole), 3):
        (message,) = explain(whole[:end])
        assert message["fields"].items() <= FIELDS.items()
        assert message["verdict"] == ("fragmentation" if message["fields"] == FIELDS else "unknown")


@pytest.mark.parametrize(
    ("text", "verdict", "words"),
    [
        (modern(), "fragmentation", "expandable_segments:True"),
        (r'File "C:\me\a.py"' + "\n" + modern(), "fragmentation", "$env:PYTORCH_CUDA_ALLOC_CONF"),
        (r'File "C:\temp\train.py"' + "\n" + modern(), "fragmentation", "$env:PYTORCH_CUDA"),
        (json.dumps("except E as e:\nraise\n" + modern()), "fragmentation", "expandable_segments"),
        (FULL, "too_large", "at least 924.0 MiB"),
        (modern(allocated="30.00 GiB"), "too_large", "at least 7.50 GiB"),
        (modern(request="80.00 GiB"), "oversized_request", "the whole card of 24.00 GiB"),
        (modern(free="9.00 GiB", idle="0 bytes", allocated="9.00 GiB"), "unexplained", "wslconfig"),
        (
            modern(
                free="9.00 GiB", allocated="9.00 GiB", idle="0 bytes", more="10.00 GiB allowed; "
            ),
            "limit",
            "10.50 GiB or more",
        ),
        (
            modern(
                allocated="2.00 GiB",
                idle="0 bytes",
                more="Process 5 has 21.00 GiB memory in use. "
                "Process 6 has 2.50 GiB memory in use. ",
            ),
            "external",
            "Other processes hold 21.00 GiB",
        ),
        (
            modern(
                allocated="2.00 GiB", idle="0 bytes", more="Process 6 has 23.50 GiB memory in use. "
            ),
            "external",
            "Your own process holds 21.50 GiB",
        ),
        (
            "CUDA out of memory. Tried to allocate 1.00 GiB (GPU 0; 8.00 GiB total capacity; "
            "4.00 GiB already allocated; 0 bytes free; 7.50 GiB reserved in total by PyTorch)",
            "fragmentation",
            "max_split_size_mb:128",
        ),
        (
            "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has 512 B free of 8.00 GiB. "
            "Caulk has reserved 7.50 GiB, of which 7.49 GiB is allocated.",
            "too_large",
            "at least 1.99 GiB",
        ),
        (
            "in all_gather_object\nCUDA out of memory. Tried to allocate more than 1EB memory.",
            "oversized_request",
            "out of step",
        ),
        ('File "a.py", line 9, in evaluate\nCUDA error: out of memory', "unknown", "no_grad"),
        ("DefaultCPUAllocator: can't allocate memory", "host_memory", "not the GPU's"),
    ],
)
def test_verdicts_and_advice(text, verdict, words):
    assert [message["verdict"] for message in explain(text)] == [verdict]
    assert words in screen("explain", input=text)


CAULKS = (
    "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has 5.00 GiB free of 8.00 GiB. Caulk "
    "has reserved 3.00 GiB, of which 3.00 GiB is allocated. Its limit is 7.00 GiB. Its headroom is "
    "4.00 GiB.\nVerdict: limit. The card has more memory than Caulk is allowed to use."
)


def test_caulks_own_error_names_the_cap_that_refused_it():
    (message,) = explain(CAULKS)
    assert (message["fields"]["allowed"], message["fields"]["headroom"]) == (7 * GIB, 4 * GIB)
    assert "LIMIT of 4.00 GiB to be left free" in message["summary"]


def test_caulks_own_error_is_not_blamed_on_pytorch():
    said = screen("explain", input=CAULKS)
    assert "PyTorch" not in said and "--allocator pytorch" not in said


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("caulk: wrote a snapshot. Next, run: caulk diagnose out/p1.pickle", "out/p1.pickle"),
        ("The whole story: caulk diagnose 'my runs/p1.pickle'", "'my runs/p1.pickle'"),
        ("Saved to /logs/memory_snapshot/rank0.pickle.", "/logs/memory_snapshot/rank0.pickle"),
    ],
)
def test_a_snapshot_that_the_log_names_is_the_next_step(line, path):
    said = screen("explain", input=f"{line}\n{modern()}")
    assert f"caulk diagnose {path}" in said and "record a run" not in said


def test_a_full_card_is_not_called_a_job_that_is_too_large():
    said = screen("explain", input=FULL)
    assert said.startswith("GPU 1 is FULL. You asked for 1.50 GiB") and "TOO LARGE" not in said
    assert "One message cannot say why." in said


@pytest.mark.parametrize(
    ("more", "verdict"),
    [("23.00", "limit"), ("23.90", "limit"), ("24.00", "fragmentation")],
)
def test_a_limit_counts_the_cache_and_is_less_than_the_card(more, verdict):
    assert explain(modern(more=f"{more} GiB allowed; "))[0]["verdict"] == verdict


REFUSED = modern(free="9.00 GiB", idle="0 bytes", allocated="9.00 GiB")


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (r'File "C:\me\a.py"' + "\n" + REFUSED, "1."),
        ('File "/mnt/c/me/a.py"\n' + REFUSED, "1."),
        (REFUSED, "3."),
        ('File "/scratch/a.py"\n' + REFUSED, None),
        (REFUSED + " Process 7 has 9.50 GiB memory in use.", None),
        ("[rank0]: CUDA error: out of memory", None),
    ],
)
def test_windows_remedies_go_where_the_text_may_be_from_windows(text, place):
    said = screen("explain", input=text)
    assert re.findall(r"(\d\.) (?:On|Under) Windows", said) == ([place] if place else [])
    assert ("page file" in said) == bool(place)


def test_caulks_verdict_is_not_taken_for_another_allocators():
    assert explain(modern() + " Verdict: limit.")[0]["verdict"] == "fragmentation"


def test_stranded_memory_is_not_called_pinned():
    assert " pin" not in screen("explain", input=modern())


WARNING = (
    "memory allocation failed with OOM on device 0 while trying to allocate {} bytes "
    "(free: 1024, total: 25769803776)."
)


def test_a_long_log_of_interleaved_ranks_gets_one_answer():
    messages = [modern(request="9.00 GiB" if rank == 2 else "1.50 GiB") for rank in range(4)]
    pieces = zip(*(textwrap.wrap(message, 60) for message in messages), strict=True)
    log = [WARNING.format(size) for size in range(1000, 2000)] + ["loss 0.5"] * 20000
    log += [f"[rank{rank}]: {text}" for lines in pieces for rank, text in enumerate(lines)]
    log.append("[rank0]: NCCL: Cuda failure 2 'out of memory'")
    found = explain("\n".join(log))
    assert [(each["verdict"], each["count"], each["odd"]) for each in found] == [
        ("fragmentation", 3, False),
        ("too_large", 1, True),
        ("recovered", 1000, False),
    ]
    assert screen("explain", input="\n".join(log)).startswith("The odd one out is rank 2")


@pytest.mark.parametrize(
    ("ooms", "retries", "peak", "stuck", "verdict"),
    [
        (1, 1, 7000, 3000, "fragmentation"),
        (1, 1, 9900, 50, "too_large"),
        (0, 4, 9900, 50, "recovered"),
        (0, 0, 7000, 3000, "unknown"),
    ],
)
def test_a_summary_table(ooms, retries, peak, stuck, verdict):
    table = f"""
        |   PyTorch CUDA memory summary, device ID 2   |
        |   CUDA OOMs: {ooms}   |   cudaMalloc retries: {retries}   |
        | Allocated memory      |  7168000 KiB |  {peak} MiB |  9 GiB |  9 GiB |
        | GPU reserved memory   |  10000 MiB |  10000 MiB |  9 GiB |  0 B |
        | Non-releasable memory |  {stuck} MiB |  {stuck} MiB |  9 GiB |  9 GiB |
    """
    (message,) = explain(table)
    assert message["verdict"] == verdict
    assert (message["fields"]["device"], message["fields"]["allocated"]) == (2, 7000 * MIB)


def test_other_text_is_refused(write):
    assert "no out-of-memory message" in refusal("explain", write("GPU 0 has 3.00 GiB free; fine"))
    assert "use caulk diagnose" in refusal("explain", write(b"\x80\x04}."))
    assert "use caulk explain" in refusal("diagnose", write(modern()))


@needs_shared
def test_every_public_message():
    for entry in map(json.loads, (SHARED_MESSAGES / "oom.jsonl").read_text().splitlines()):
        message = explain(entry["text"])[0]
        assert message["fields"] == entry["fields"], entry["id"]
        assert message["verdict"] in entry["verdicts"], entry["id"]
        assert message["advice"]
    tables = sorted(SHARED_MESSAGES.glob("summary*"))
    assert tables
    for table in tables:
        assert "At their peaks" in caulk("explain", table).stdout


@needs_shared
def test_public_messages_that_need_more_than_their_figures():
    for entry in map(json.loads, (SHARED_MESSAGES / "beyond.jsonl").read_text().splitlines()):
        message, said = explain(entry["text"])[0], screen("explain", input=entry["text"])
        assert message["fields"].items() >= entry["fields"].items(), entry["id"]
        assert message["verdict"] in entry["verdicts"], entry["id"]
        assert re.search(entry["says"], said), entry["id"]
        assert not (entry["never"] and re.search(entry["never"], said)), entry["id"]


def test_tables_interleaved_by_rank_are_kept_apart(write):
    rows = ["memory summary, device ID {0}", "CUDA OOMs: {0} | cudaMalloc retries: 0"]
    rows += ["Allocated memory | 1{0} MiB | 1{0} MiB", "GPU reserved memory | 2{0} MiB | 2{0} MiB"]
    text = "\n".join(f"[rank{rank}]: | {row.format(rank)} |" for row in rows for rank in (0, 1))
    tables = json.loads(caulk("explain", write(text), "--json").stdout)["messages"]
    assert [
        (each["sources"], *map(each["fields"].get, ["device", "ooms", "allocated", "reserved"]))
        for each in tables
    ] == [(["rank 0"], 0, 0, 10 * MIB, 20 * MIB), (["rank 1"], 1, 1, 11 * MIB, 21 * MIB)]
