"""Kernels pass a named tuple of arrays as one pointer.

Numba would pass it as seven values for each array, and build it anew in every call. With dozens of
arrays, most of the code to compile would be that. A kernel may read such a tuple's fields by name,
unpack it and pass it on, but neither index it nor return it.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.core.imputils import impl_ret_borrowed, lower_cast, lower_getattr_generic
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import intrinsic, models, register_model


class Reference(types.Type):  # type: ignore[misc]
    """It points into the frame of the caller that had the tuple itself."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"{target.instance_class.__name__}&")

    @property
    def key(self) -> Any:
        return self.target._code  # which is far quicker to hash than all its fields

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if passed_as(other) == self else None


def passed_as(kind: Any) -> Any:
    """The type in which a kernel receives an argument."""
    kind = types.unliteral(kind)
    return Reference(kind) if _holds_arrays(kind) else kind


def check_result(kind: Any) -> None:
    """A reference that was returned could outlive its tuple."""
    if isinstance(kind, Reference):
        raise TypingError(f"a kernel returns its argument {kind}; return the arrays instead")
    if isinstance(kind, types.BaseTuple):
        for field in kind:
            check_result(field)


def _holds_arrays(kind: Any) -> bool:
    return isinstance(kind, types.BaseNamedTuple) and any(
        isinstance(field, types.Array) or _holds_arrays(field) for field in kind
    )


@register_model(Reference)
class _ReferenceModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, reference: Reference) -> None:
        pointer = manager.lookup(reference.target).get_value_type().as_pointer()
        super().__init__(manager, reference, pointer)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, reference: Reference, name: str) -> Any:
        fields = reference.target.fields
        return passed_as(reference.target[fields.index(name)]) if name in fields else None


@lower_getattr_generic(Reference)  # type: ignore[untyped-decorator]
def _field(context: Any, builder: Any, reference: Reference, pointer: Any, name: str) -> Any:
    index = reference.target.fields.index(name)
    kind = reference.target[index]
    field = cgutils.gep_inbounds(builder, pointer, 0, index)
    if _holds_arrays(kind):
        return field
    return impl_ret_borrowed(context, builder, kind, builder.load(field))


@lower_cast(types.BaseNamedTuple, Reference)  # type: ignore[untyped-decorator]
def _refer(context: Any, builder: Any, kind: Any, reference: Reference, value: Any) -> Any:
    pointer = cgutils.alloca_once(builder, context.get_value_type(reference.target))
    builder.store(context.cast(builder, value, kind, reference.target), pointer)
    return pointer


@intrinsic  # type: ignore[untyped-decorator]
def unpackable(_: Any, kind: Any) -> Any:
    """A reference's fields as a plain tuple. Anything else stays as it is."""

    def unpack(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if not isinstance(kind, Reference):
            return impl_ret_borrowed(context, builder, kind, values[0])
        fields = [_field(context, builder, kind, values[0], name) for name in kind.target.fields]
        return context.make_tuple(builder, signature.return_type, fields)

    if isinstance(kind, Reference):
        return types.Tuple([passed_as(field) for field in kind.target])(kind), unpack
    return kind(kind), unpack
