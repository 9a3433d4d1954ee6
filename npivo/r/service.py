"""The one function that R calls, through reticulate or rpy2: bytes in, bytes out.

R holds no Python object. Its fit has the saved state and a token; the live results stay here under
that token until R lets go of it, and are rebuilt from the state in any other process.
"""

from __future__ import annotations

import uuid
import warnings
from typing import Any

from npivo import blocks
from npivo.errors import NeedsLinearControlsError, NpivoError, WeakInstrumentWarning, Worded
from npivo.r import logicals, operations
from npivo.r.values import decode, encode
from npivo.results import Results
from npivo.spelling import spell

_live: dict[str, Results] = {}


def serve(request: bytes | bytearray | memoryview) -> bytearray:
    """Run one operation. Errors and warnings are part of the reply, for R to raise as its own."""
    names: set[str] = set()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            asked = decode(request)
            reply = _answer(**asked)
            names = _logical_names(asked["token"], reply.get("value")) if caught else names
        except NeedsLinearControlsError as error:
            reply = {"error": _in_r(error), "linear_controls": error.terms}
        except NpivoError as error:
            reply = {"error": _in_r(error)}
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        finally:
            blocks.stop_idle_threads()  # R forks in mclapply
    weak = {
        logicals.in_text(_in_r(each.message), names): each.category is WeakInstrumentWarning
        for each in caught
    }
    return encode({**reply, "warnings": [{"message": k, "weak": v} for k, v in weak.items()]})


def keep(results: Results) -> dict[str, Any]:
    """What an R fit is made of."""
    state, token = results.to_bytes(), uuid.uuid4().hex
    _live[token] = results
    model = results.model
    described: dict[str, Any] = {
        "estimator": model.name,
        "formula": model.formula,
        "nobs": results.nobs,
    }
    dataset = results._analysis.dataset
    if dataset.singletons and dataset.index is not None:
        described["used"] = dataset.index.to_numpy() + 1
    return {"token": token, "state": state, "df": results.df_inference, **described}


def recall(token: str, state: Any) -> Results:
    if token not in _live:
        _live[token] = Results.from_bytes(state)
    return _live[token]


def _logical_names(token: str | None, value: Any) -> set[str]:
    """Of the fit that a request made, or else of the one that it asked about."""
    made = value.get("token") if isinstance(value, dict) else None
    results = _live.get(made or token or "")
    return set() if results is None else logicals.logical_names(results)


def _in_r(message: Exception | str) -> str:
    return spell(message.parts, "r") if isinstance(message, Worded) else str(message)


def _answer(
    operation: str, arguments: Any, released: list[str], token: str | None, state: Any
) -> dict[str, Any]:
    for each in released:
        _live.pop(each, None)
    if token is not None and token not in _live and state is None:
        return {"lost": True}
    subject = () if token is None else (recall(token, state),)
    value = getattr(operations, operation)(*subject, **dict(arguments))
    return {"value": keep(value) if isinstance(value, Results) else value}
