"""What Sampan asks of the libraries whose arrays it takes."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

from sampan._dlpack import capsule_of


def test_a_pytorch_tensor_is_exported_with_its_own_card_current(monkeypatch):
    current = [0]

    @contextmanager
    def device(card):
        current.append(card)
        yield
        current.pop()

    class Tensor:
        def __dlpack_device__(self):
            return 2, 1

        def __dlpack__(self, stream):
            return current[-1], stream

    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(Tensor=Tensor, cuda=SimpleNamespace(device=device)))
    assert (capsule_of(Tensor()), current) == ((1, 1), [0])
