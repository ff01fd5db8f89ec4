import os

import pytest
from conftest import MIB
from harness import calls, caulk, in_child, mib, python, script, torch


def test_a_tensor_is_sent_to_a_spawned_process(tmp_path):
    job = """
        import caulk, torch
        caulk.install()

        def receive(rank, tensor):
            print(tensor.device, tensor.shape, torch.cuda.memory_allocated())

        if __name__ == "__main__":
            tensor = torch.ones(1 << 22, device="cuda")
            torch.multiprocessing.spawn(receive, (tensor[5:],))
            print(torch.cuda.memory_allocated())
    """
    run = python(script(tmp_path, job))
    assert run.stdout == f"cuda:0 torch.Size([4194299]) 0\n{16 * MIB}\n", run.stderr
    assert "a tensor was moved in order to share it" in run.stderr


@in_child()
def test_registered_memory_is_not_mapped_and_never_moves():
    with caulk.registered_memory():
        tensor = mib(64)
    address = tensor.data_ptr()
    assert calls("cuMemAlloc") == 1
    assert [each["is_expandable"] for each in torch.cuda.memory_snapshot()] == [False]
    tensor.untyped_storage()._share_cuda_()
    assert tensor.data_ptr() == address


@in_child()
def test_sharing_is_refused_where_a_graph_may_hold_the_address():
    tensor, graph = mib(64), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        tensor.add_(1)
    with pytest.raises(caulk.CaulkError, match="backing=segments"):
        tensor.untyped_storage()._share_cuda_()


@in_child()
def test_a_forked_child_can_drop_tensors_but_not_make_them():
    tensor = mib(64)
    tensor.record_stream(torch.cuda.Stream())
    if (child := os.fork()) == 0:
        del tensor
        try:
            mib(1)
        except RuntimeError as error:
            os._exit(0 if "forked" in str(error) else 1)
        os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    loader = torch.utils.data.DataLoader(range(8), batch_size=4, num_workers=2, pin_memory=True)
    assert len([batch.cuda() for batch in loader]) == 2
