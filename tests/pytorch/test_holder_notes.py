"""What a snapshot is told about each name. The diagnosis builds advice on it, word for word."""

import functools
import os
import sys
import textwrap
import types

import pytest
from conftest import MIB
from harness import script, torch, under

from caulk._base.callbacks import without_gc_signals_or_compile  # isort: skip
from caulk._holders.survey import survey  # isort: skip

pytestmark = pytest.mark.skipif(
    not hasattr(torch._C._autograd.SavedTensor, "data"), reason="this PyTorch hides saved tensors"
)


class Refused(BaseException):
    pass


def refuse(*_):
    raise Refused(without_gc_signals_or_compile(survey)(at_refusal=True))


def new(**options):
    return torch.empty(MIB // 4, device="cuda", **options)


@pytest.fixture
def holders_in(tmp_path):
    """Runs a script up to its call of `refuse()`, and gives the holders by name."""

    def run(source, is_edited=False, **variables):
        path = script(tmp_path, textwrap.dedent(source).lstrip())
        if not is_edited:
            os.utime(path, (0, 0))

        def program():
            main = types.ModuleType("__main__")
            vars(main).update(torch=torch, new=new, refuse=refuse, **variables)
            with pytest.raises(Refused) as refused:
                exec(compile(path.read_text(), path, "exec"), vars(main))
            return refused.value.args[0]

        found = under("native", program)
        return {each.row.name: each for each in found.holders[::-1] if each.row.bytes >= MIB}

    return run


def statements(holders):
    return {
        name: each.row.kept_at and (each.row.kept_at.line, each.form, each.target, each.value)
        for name, each in holders.items()
    }


def test_the_statement_that_keeps_a_pile_and_the_value_in_it(holders_in):
    job = """
        import collections
        Pair = collections.namedtuple("Pair", "seen made")
        class Meter:
            def add(self, a, b):
                self.log["a"].append(a)
                self.log["b"].append(b.detach())
        def unrelated():
            sums = []
            sums.append(new())
        meter, sums, pairs, named, table, twice, extended = Meter(), [], [], [], {}, [], []
        meter.log = {"a": [], "b": []}
        for step in range(2):
            meter.add(new(), new())
            sums.append(new() + new())
            sums.append(new().sum().item())
            pairs.append((step, new()))
            named.append(Pair(seen=step, made=new()))
            table[step] = new()
            twice.append(new())
            twice.append(new())
            extended.extend(new() for _ in range(2))
        refuse()
    """
    assert statements(holders_in(job)) == {
        "meter.log['a'][…]": (5, "adds_item", 'self.log["a"]', "a"),
        "meter.log['b'][…]": (6, "adds_item", 'self.log["b"]', "b.detach()"),
        "sums[…]": (14, "adds_item", "sums", "(new() + new())"),
        "pairs[…][…]": (16, "adds_item", "pairs", "new()"),
        "named[…].made": (17, "adds_item", "named", "new()"),
        "table[…]": (18, "adds_item", "table", "new()"),
        "twice[…]": None,
        "extended[…]": (21, "adds_item", "extended", ""),
    }


def test_what_a_statement_does_with_the_old_value(holders_in):
    job = """
        total, joined, state, pair, plain = new(), new(), new(), (new(), 0), new()
        for _ in range(2):
            plain = new()
        for _ in range(2):
            total = total + new()
            joined = torch.cat([joined, new()])
            state = torch.add(new(), state)
            state = state.detach()
            pair = (lambda old: (old[0] + 1, 0))(pair)
            plain = new().abs()
            if _: refuse()
    """
    assert statements(holders_in(job)) == {
        "total": (5, "accumulates", "total", "new()"),
        "joined": (6, "updates", "joined", "new()"),
        "state": (7, "updates", "state", ""),
        "pair[0]": (9, "updates", "", ""),
        "plain": (10, "replaces", "plain", "new().abs()"),
    }


def test_whether_a_name_reaches_a_backward_pass(holders_in):
    job = """
        class Agent:
            def act(self):
                self.choices.append(new())
                self.rewards.append(new())
            def loss(self):
                return sum(self.choices) * sum(self.rewards).detach()
        def descend(objective):
            objective.backward()
        agent, logged, stacked, total = Agent(), [], [], 0
        agent.choices, agent.rewards = [], []
        for epoch in range(2):
            for _ in range(2):
                agent.act()
                stacked.append(new())
                logged.append(new())
            loss = new()
            if epoch:
                (loss + torch.stack(stacked).sum()).backward()
                descend(agent.loss())
            for _ in range(2):
                loss = new()
                total += new()
                if _: refuse()
            print(total, logged)
    """
    assert {name: each.reaches_backward for name, each in holders_in(job).items()} == {
        "agent.choices[…]": True,
        "agent.rewards[…]": False,
        "stacked[…]": True,
        "logged[…]": False,
        "loss": False,
        "total": False,
    }


DELETIONS = """
    def later():
        return captured
    checkpoint, read_again, captured = {"model": new()}, new(), new()
    aliased, in_graph, in_loop, in_handler, ballast = new(), new(), new(), new(), new()
    twin = other_twin = new()
    alias = [[aliased]]
    loss = (new(requires_grad=True) * in_graph).sum()
    len([read_again, captured, aliased, twin, other_twin, in_handler])
    len(
        checkpoint
    )
    for _ in range(2):
        len(in_loop)
    try:
        for fold in range(2):
            outcome = refuse() if fold else new()
            len(outcome)
    except KeyError:
        print(in_handler)
    print(read_again, alias, loss)
"""


def test_a_variable_is_dead_only_if_deleting_it_is_safe_and_frees_its_memory(holders_in):
    dead = {
        name: (each.dead_variable, each.last_used_at.line)
        for name, each in holders_in(DELETIONS).items()
        if each.dead_variable
    }
    assert dead == {
        "checkpoint['model']": ("checkpoint", 11),
        "in_loop": ("in_loop", 12),
        "outcome": ("outcome", 17),
    }


@pytest.mark.parametrize("doubt", [{"is_edited": True}, {"_oh": {}}], ids=["edited", "notebook"])
def test_no_variable_is_dead_where_the_source_may_not_be_the_whole_story(holders_in, doubt):
    assert not any(each.dead_variable for each in holders_in(DELETIONS, **doubt).values())


def test_what_each_name_is_to_the_program(holders_in):
    job = """
        class KVCache:
            def __init__(self):
                self.keys = [new()]
        class Net(torch.nn.Module):
            def forward(self):
                self.scale = self.scale + (new() * self.weight).sum()
                hidden = new()
                refuse()
        @functools.lru_cache(maxsize=None)
        def mask(length):
            return new()
        def attempt():
            scratch = new()
            raise KeyError
        net, context, plain = Net(), KVCache(), new()
        net.weight, stray = torch.nn.Parameter(new()), torch.nn.Parameter(new())
        net.register_buffer("scale", torch.empty(1, device="cuda"))
        net.weight.grad, stray.grad = new(), new()
        optimizer = torch.optim.SGD(net.parameters(), momentum=0.9)
        optimizer.step()
        Out = _oh = {1: new(), 2: new()}
        mask(1), mask(2)
        try: attempt()
        except KeyError as error: sys.last_traceback = error.__traceback__
        try: attempt()
        except KeyError: net()
    """
    holders = holders_in(job, functools=functools, sys=sys)

    assert {name: each.kind for name, each in holders.items()} == {
        "plain": "variable",
        "stray": "variable",
        "stray.grad": "orphan_gradients",
        "net.weight": "weights",
        "net.weight.grad": "weights",
        "net.scale": "variable",
        "optimizer.state[…]['momentum_buffer']": "optimizer_state",
        "context.keys[0]": "key_value_cache",
        "hidden": "forward_local",
        "mask.<cache>[…]": "function_cache",
        "Out[…]": "notebook_output",
        "sys.last_traceback": "last_traceback",
        "<the exception being handled>": "handled_exception",
    }
    assert holders["hidden"].row.module == "net"
    assert holders["mask.<cache>[…]"].row.kept_at.line == 9
    assert holders["<the exception being handled>"].row.kept_at.line == 26
