"""`caulk.holders()` names what keeps each tensor, and leaves the job as it found it."""

import collections
import ctypes
import dataclasses
import functools
import gc
import threading
import warnings
import weakref

import pytest
from conftest import MIB
from harness import caulk, in_child, mib, python, script, torch

SHOWS_GRAPHS = hasattr(torch._C._autograd.SavedTensor, "data")
needs_graphs = pytest.mark.skipif(not SHOWS_GRAPHS, reason="this PyTorch hides saved tensors")


def floats(mebibytes, **options):
    return torch.empty(mebibytes * MIB // 4, device="cuda", **options)


def table():
    """The rows that are large enough to be the test's own, in MiB."""
    found = caulk.holders(seconds=600)
    assert not found.is_partial
    return {(row.name, row.through): row.bytes // MIB for row in found if row.bytes >= MIB}


def row_of(name):
    return next(row for row in caulk.holders(seconds=600) if row.name == name)


@pytest.mark.parametrize("way_in", ["native", "caulk", "hooks"])
@in_child()
def test_names_a_variable_and_a_pile_under_any_allocator(way_in):
    _weights = mib(8)
    history = []
    for _ in range(5):
        history.append(floats(4).view(1024, -1))

    assert table() == {("history[…]", "tensor"): 20, ("_weights", "tensor"): 8}
    row = caulk.holders(seconds=600)[0]
    assert (row.tensors, row.shape, row.dtype) == (5, (1024, 1024), "float32")
    assert row.function == "test_names_a_variable_and_a_pile_under_any_allocator"
    assert row.kept_at.file == __file__
    assert row.kept_at.text == "history.append(floats(4).view(1024, -1))"


@in_child("native")
def test_before_cuda_starts_it_is_empty_and_starts_nothing():
    assert repr(caulk.holders()) == "No GPU memory is in use."
    assert not torch.cuda.is_initialized()


@pytest.mark.parametrize("seconds", [0, -1, float("nan")])
def test_refuses_a_time_that_is_not_positive(seconds):
    with pytest.raises(ValueError, match="seconds must be above 0"):
        caulk.holders(seconds=seconds)


@in_child()
def test_spells_the_way_through_each_kind_of_container():
    @dataclasses.dataclass(slots=True)
    class Slotted:
        value: object

    class Plain:
        def __init__(self):
            self.queue = collections.deque([mib(2), mib(2)])

    def closing_over(secret):
        return lambda: secret

    _record = {"logits": mib(1), "extra": (None, mib(2))}
    _by_prompt = {f"prompt {index}": mib(1) for index in range(20)}
    _slotted, _plain, _function = Slotted(mib(3)), Plain(), closing_over(mib(5))

    assert table() == {
        ("_record['logits']", "tensor"): 1,
        ("_record['extra'][1]", "tensor"): 2,
        ("_by_prompt[…]", "tensor"): 20,
        ("_slotted.value", "tensor"): 3,
        ("_plain.queue[…]", "tensor"): 4,
        ("_function.<closure>.secret", "tensor"): 5,
    }


@in_child()
def test_a_linked_list_takes_one_row():
    class Node:
        def __init__(self, earlier):
            self.earlier, self.state = earlier, mib(1)

    head = None
    for _ in range(300):
        head = Node(head)

    assert table() == {("head.state", "tensor"): 1, ("head.earlier.state", "tensor"): 299}


@in_child()
def test_names_a_functions_cache():
    @functools.cache
    def mask(length):
        return mib(length)

    mask(2), mask(3)

    assert table() == {("mask.<cache>[…]", "tensor"): 5}


@in_child()
def test_a_slice_is_charged_its_whole_storage_unless_the_rest_is_in_use():
    _first_rows = [mib(8)[:10] for _ in range(3)]
    _chunks = mib(4).chunk(4)
    whole = mib(2)
    _corner = [whole[:1]]

    assert table() == {
        ("_first_rows[…]", "view"): 24,
        ("_chunks[…]", "tensor"): 4,
        ("whole", "tensor"): 2,
    }


@in_child()
def test_a_sparse_tensor_keeps_its_indices_and_its_values():
    indices = torch.empty(1, MIB, dtype=torch.int64, device="cuda")
    _sparse = torch.sparse_coo_tensor(indices, floats(4), (MIB,), check_invariants=False)
    del indices

    assert table() == {("_sparse", "tensor"): 12}


@needs_graphs
@in_child()
def test_a_running_total_is_charged_for_the_graphs_that_it_keeps():
    weight = floats(1, requires_grad=True)
    total = 0
    for _ in range(6):
        loss = (weight * floats(1)).sum()
        total += loss

    assert table() == {("total", "graph"): 6, ("weight", "tensor"): 1}
    assert row_of("total").kept_at.text == "total += loss"


@needs_graphs
@in_child()
def test_a_custom_functions_context_is_part_of_the_graph():
    class Keeps(torch.autograd.Function):
        @staticmethod
        def forward(context, value):
            context.save_for_backward(floats(2))
            context.scratch = floats(3)
            return value.sum()

    _loss = Keeps.apply(torch.empty(4, device="cuda", requires_grad=True))

    assert table() == {("_loss", "graph"): 5}


@in_child()
def test_weights_go_by_their_model_and_not_by_the_optimizer():
    def set_up():
        layers = [torch.nn.Linear(1024, width, bias=False) for width in (1024, 2048)]
        model = torch.nn.Sequential(*layers).cuda()
        return torch.optim.SGD(model.parameters(), momentum=0.9), model

    optimizer, model = set_up()
    model(torch.empty(2, 1024, device="cuda")).sum().backward()
    optimizer.step()

    assert table() == {
        ("model.parameters()", "tensor"): 12,
        ("model.parameters().grad", "gradient"): 12,
        ("optimizer.state[…]['momentum_buffer']", "tensor"): 12,
    }
    assert row_of("model.parameters()").module == "model[1]"


@in_child()
def test_prefers_the_name_that_outlives_the_step():
    class Net(torch.nn.Module):
        def forward(self):
            self.hidden = mib(4)
            return self.hidden

    net = Net()
    _out = net()

    assert table() == {("net.hidden", "tensor"): 4}
    assert row_of("net.hidden").kept_at.text == "self.hidden = mib(4)"


@in_child()
def test_reports_garbage_and_leaves_it_to_the_collector():
    class Episode:
        def __init__(self):
            self.itself, self.frames = self, mib(3)

    gc.disable()
    Episode(), Episode()

    assert table() == {("<Episode>.frames", "cycle"): 6}
    assert not gc.isenabled()
    gc.collect()
    assert table() == {}


@in_child()
def test_what_only_native_code_keeps_is_not_garbage():
    class Owner:
        def __init__(self):
            self.parts = [[mib(2)]]

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(Owner()))

    assert table() == {("<Owner>.parts[0][0]", "tensor"): 2}


@in_child()
def test_an_exception_is_charged_for_what_only_its_frames_keep():
    def attempt(_batch):
        _activations = mib(6)
        raise ValueError

    batch = mib(2)
    try:
        attempt(batch)
    except ValueError as error:
        _errors = [error]

    assert table() == {("_errors[0]", "exception"): 6, ("batch", "tensor"): 2}


@in_child()
def test_finds_the_exception_being_handled():
    def attempt():
        _activations = mib(6)
        raise ValueError

    try:
        attempt()
    except ValueError:
        assert table() == {("<the exception being handled>", "exception"): 6}


@in_child()
def test_sees_other_threads():
    has_started, may_end = threading.Event(), threading.Event()

    def prefetch():
        _next_batch = mib(7)
        has_started.set()
        may_end.wait()

    threading.Thread(target=prefetch, daemon=True).start()
    has_started.wait()

    assert table() == {("_next_batch", "tensor"): 7}
    assert row_of("_next_batch").function == "prefetch"


@in_child(CAULK_SIMULATED_GPU_DEVICES=2)
def test_counts_each_gpu_apart_and_says_what_has_no_name():
    _shards = [mib(2, "cuda:0"), mib(3, "cuda:1")]
    torch.cuda.caching_allocator_alloc(5 * MIB, 1)

    found = caulk.holders(seconds=600)

    assert [(row.name, row.device) for row in found] == [("_shards[1]", 1), ("_shards[0]", 0)]
    assert found.unnamed == {1: 5 * MIB}
    assert "GPU 1: 8.00 MiB live" in repr(found)
    assert repr(found).endswith("5.00 MiB  under no name")


@in_child()
def test_runs_none_of_the_jobs_code():
    ran = []

    def note(*_, **__):
        ran.append(True)
        raise AssertionError

    class Watchful(type):
        __hash__ = __eq__ = note

    class Hostile(metaclass=Watchful):
        __getattribute__ = __repr__ = __len__ = __iter__ = __bool__ = note
        __class__ = property(note)

    class Rows(list):
        __iter__ = __len__ = __getitem__ = note

    class Subclass(torch.Tensor):
        __torch_function__ = classmethod(note)
        is_cuda = grad = grad_fn = property(note)

    hostile = Hostile()
    hostile.rows = Rows([mib(2).as_subclass(Subclass)])
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: [tensor], note):
        _loss = (floats(1, requires_grad=True) * floats(1)).sum()

    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        found = table()

    assert found["hostile.rows[0]", "tensor"] == 2
    assert found.get(("_loss", "graph")) == (2 if SHOWS_GRAPHS else None)
    assert not ran
    assert not warned


@in_child()
def test_keeps_nothing_alive():
    gc.disable()
    plain, closed_over = mib(1), mib(1)
    loss = (floats(1, requires_grad=True) * floats(1)).sum()
    references = [weakref.ref(each) for each in (plain, closed_over, loss)]

    def function():
        return closed_over

    # The second call meets whatever the first has left in this frame.
    found = [caulk.holders(seconds=600), caulk.holders(seconds=600)]
    plain = closed_over = loss = None

    assert all(found)
    assert [reference() for reference in references] == [None] * 3
    assert torch.cuda.memory_allocated() == 0


@in_child()
def test_says_when_it_was_cut_short_and_calls_nothing_garbage():
    _kept = [mib(2)]

    found = caulk.holders(seconds=1e-9)

    assert found.is_partial
    assert not [row for row in found if row.through == "cycle"]
    assert sum(row.bytes for row in found) + found.unnamed.get(0, 0) == 2 * MIB
    assert "cut short" in repr(found)
    assert gc.isenabled()


@in_child()
def test_leaves_out_long_keys_and_if_asked_the_source():
    _answers = {"a question that a customer would not want to see in a log": mib(2)}

    (row,) = caulk.holders(source=False, seconds=600)

    assert (row.name, row.kept_at) == ("_answers[…]", None)


def test_prints_a_scripts_globals(tmp_path):
    job = """
        import caulk, torch
        outputs = []
        for step in range(4):
            outputs.append(torch.empty(512, 1024, device="cuda"))
        print(caulk.holders(seconds=600))
        """

    result = python(script(tmp_path, job))

    assert result.stdout.splitlines() == [
        "GPU 0: 8.00 MiB live",
        "     8.00 MiB  tensor     outputs[…]  (4 tensors, up to float32[512, 1024])",
        '                          job.py:5  outputs.append(torch.empty(512, 1024, device="cuda"))',
    ], result.stderr


def test_the_first_call_collects_no_garbage_either(tmp_path):
    job = """
        import gc, caulk, torch
        class Episode:
            def __init__(self):
                self.frames, self.itself = torch.empty(1024, device="cuda"), self
        last = Episode()
        gc.set_threshold(10, 1, 1)
        gc.freeze(); gc.collect(); gc.unfreeze()
        del last
        print([row.through for row in caulk.holders(seconds=600)])
        """

    result = python(script(tmp_path, job))

    assert result.stdout == "['cycle']\n", result.stderr


@needs_graphs
@in_child()
def test_a_carried_state_is_named_even_from_inside_a_module():
    class Cell(torch.nn.Module):
        def forward(self, *inputs):
            self.found = table()
            return inputs[0] * floats(2)

    cell, state = Cell(), floats(2, requires_grad=True)
    for _ in range(4):
        state = cell(state, state.detach()[:])

    assert cell.found == {("state", "tensor"): 2, ("state", "graph"): 8}


@in_child()
def test_says_when_it_cannot_read_graphs():
    is_in_backward, may_end = threading.Event(), threading.Event()

    def pause(_):
        is_in_backward.set()
        may_end.wait()

    loss = (torch.empty(1, device="cuda", requires_grad=True) * floats(2)).sum()
    assert caulk.holders(seconds=600).omits_graphs != SHOWS_GRAPHS
    loss.register_hook(pause)
    threading.Thread(target=loss.backward, daemon=True).start()
    is_in_backward.wait()

    found = caulk.holders(seconds=600)

    assert found.omits_graphs
    assert found.unnamed[0] >= 2 * MIB
    assert "What autograd graphs keep has no name" in repr(found)
