"""Each handle of a simulated library is an object of its own, as on a GPU."""

from simulation import simulate


def test_the_backward_pass_has_a_cublas_workspace_of_its_own(tmp_path):
    job = """
        import torch
        weights = torch.ones(8, 8, device="cuda", requires_grad=True)
        product = weights @ weights
        print(torch.cuda.memory_allocated() >> 20)
        product.sum().backward()
        print(torch.cuda.memory_allocated() >> 20)
    """
    settings = {"TORCH_CUBLAS_WORKSPACE_CACHE": "1", "CUBLAS_WORKSPACE_CONFIG": ":4096:2"}
    run = simulate(tmp_path, job, "--allocator=pytorch", "--no-values", **settings)
    assert run.stdout.split() == ["8", "16"], run.stderr
