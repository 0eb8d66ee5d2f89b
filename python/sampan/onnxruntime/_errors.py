"""ONNX Runtime's exceptions. Each is also one of Sampan's, so a program may catch either."""

from typing import ClassVar

from sampan.errors import CancelledError, DeviceError, Error, InputError, ModelError, UnsupportedError


class _Status(Error):
    status: ClassVar[str]  # as messages begin, since programs search them for it


class Fail(_Status):
    status = "1 : FAIL"


class InvalidArgument(_Status, InputError):
    status = "2 : INVALID_ARGUMENT"


class NoSuchFile(_Status, ModelError):
    status = "3 : NO_SUCHFILE"


class RuntimeException(_Status):
    status = "6 : RUNTIME_EXCEPTION"


class InvalidProtobuf(_Status, ModelError):
    status = "7 : INVALID_PROTOBUF"


class NotImplemented(_Status, UnsupportedError):
    status = "9 : NOT_IMPLEMENTED"


class InvalidGraph(_Status, ModelError):
    status = "10 : INVALID_GRAPH"


class EPFail(_Status, DeviceError):
    status = "11 : EP_FAIL"


# Sampan raises none of these, but programs name them.
_OTHERS = (
    "NoModel",
    "EngineError",
    "ModelLoaded",
    "ModelLoadCanceled",
    "ModelRequiresCompilation",
    "NotFound",
    "DeviceReset",
)
globals().update({name: type(name, (Error,), {"__module__": __name__}) for name in _OTHERS})

CLASSES: dict[str, type[Error]] = {kind.__name__: kind for kind in _Status.__subclasses__()}
CLASSES |= {name: globals()[name] for name in _OTHERS}


# Where ONNX Runtime's choice depends on the op or on the stage that meets the fault, ours is all that it may be.
class BadModel(InvalidProtobuf, InvalidGraph, InvalidArgument, Fail):
    pass


class RefusedModel(NotImplemented, InvalidGraph, Fail):
    pass


class OpFailure(Fail, InvalidArgument, RuntimeException):
    pass


class DeviceFailure(Fail, EPFail, RuntimeException):
    pass


class Terminated(Fail, CancelledError):
    pass


class MissingFeed(InputError, ValueError):
    pass


def raised_as(kind: type[_Status], cause: object) -> Error:
    return kind(f"[ONNXRuntimeError] : {kind.status} : {cause}")


def from_sampan(error: Error) -> Error:
    kinds: list[tuple[type[Error], type[_Status]]] = [
        (UnsupportedError, RefusedModel),
        (ModelError, BadModel),
        (CancelledError, Terminated),
        (DeviceError, DeviceFailure),
    ]
    return raised_as(next((theirs for ours, theirs in kinds if isinstance(error, ours)), OpFailure), error)
