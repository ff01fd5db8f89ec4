"""Statements that store into `kept`, each with what may be shown of its first line.

The recorder and the readers of files apply one rule in two languages, and both are held to these.
"""

UNCHANGED = [
    'kept["logits"].append(net(x).to("cuda:1"))',
    "kept = {'exp_avg_sq': m, 'layers.11.attn': torch.empty(128256, 4096, device='cpu')}",
    'kept.setdefault("val/loss", []).append(mse(a, batch.pop("labels"), reduction="sum"))',
    "kept = x[0, 128:256] * 1e-4 + y[-1] * 0.999 + f(1 << 28, 25_000_000, 0xFF, '')",
    "kept = sha256sum1234567(größe2345678, ..., None, True)",
    "kept = f(\"…\", d['…'])",
]

CHANGED = {
    'kept = load("org/model", token="hf_aB3")  # ask Ann': 'kept = load("…", token="…")',
    "kept = load(url='pg://ann:pw@db/x#y') # it's \"ok\"": "kept = load(url='…')",
    'kept = f(x)#"loss"': "kept = f(x)",
    # Listed words, but not as keys.
    'kept = login("test", ["model"], password="train")': 'kept = login("…", ["…"], password="…")',
    'kept = f(lambda a, b="test": a, {"x": "y"})': 'kept = f(lambda a, b="…": a, {"x": "…"})',
    'kept["hunter"] = {"ann": a, "loss_ann": b}': 'kept["…"] = {"…": a, "…": b}',
    'kept["test123"] = d["x@y.z"], d.get("ann")': 'kept["…"] = d["…"], d.get("…")',
    'kept["Zoë"] = f("Иван", é, "Ω")  # ß': 'kept["…"] = f("…", é, "…")',
    'kept["\\x61nn"] = d["王"]': 'kept["…"] = d["…"]',
    "kept[48213] = {731: a, 7: b}": "kept[…] = {…: a, 7: b}",
    "kept = f(5551234567, 4111_1111_1111_1111, 0xDEADBEEF)": "kept = f(…, …, …)",
    "kept = f(52.520008, .1234567, 1234567e-3, 1234567j)": "kept = f(…, …, …, …)",
    "kept = f(b'\\x00key', rb\"k\", U'k', R'\\'k')": "kept = f('…', \"…\", '…', '…')",
    'kept = f("a\\"b#", x, "c\\\\", y)': 'kept = f("…", x, "…", y)',
    "kept = f(f\"pw={d['ann']!r:>{n}} {{k}}\", x)": 'kept = f("…", x)',
    'kept = f(d[f"loss"], f"{x:\'>9}", \'k\')': 'kept = f(d["…"], "…", \'…\')',
    'kept = f("""a"b""", x, \'\'\'cuda\'\'\')': "kept = f(\"…\", x, '…')",
    'kept = f(x, """first # line\nsecond""")': 'kept = f(x, "…"',
    'kept = f(x, "first \\\nsecond")': 'kept = f(x, "…"',
    'kept = f(  # why\n    "k")': "kept = f(",
    'kept = f("k",  # why\n    "k")': 'kept = f("…",',
}

LINES = {line: line for line in UNCHANGED} | CHANGED

ANNOTATIONS = {
    "Optimizer.step#Lion.step": "Optimizer.step#Lion.step",
    "ProfilerStep#1234": "ProfilerStep#1234",
    "enumerate(DataLoader)#_Iter.__next__": "enumerate(DataLoader)#_Iter.__next__",
    "## Train step 48213 ##": "## Train step … ##",
    "kv_cache …": "kv_cache …",
    "step of ann": "",
    "step 王": "",
    "Optimizer.step#ann@example.com": "",
    '{"user": 7}': "",
}
