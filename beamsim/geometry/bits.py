"""CPU operations that numba has no spelling for. LLVM lowers them on any processor."""

from typing import Any

from llvmlite import ir
from numba import extending, types

LANES = 64

intrinsic: Any = extending.intrinsic  # Its stubs count the typing context among the arguments.


@intrinsic
def returns_mask(_: Any, values: Any, start: Any) -> Any:
    """Bit i says whether `values[start + i]` is positive and finite, for 64 contiguous values."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        vector = ir.VectorType(context.get_data_type(values.dtype), LANES)
        block = builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), vector.as_pointer()), align=1)
        if isinstance(values.dtype, types.Float):
            hits = builder.and_(
                builder.fcmp_ordered(">", block, vector([0.0] * LANES)),
                builder.fcmp_ordered("<", block, vector([float("inf")] * LANES)),
            )
        else:
            hits = builder.icmp_unsigned("!=", block, vector([0] * LANES))
        return builder.bitcast(hits, ir.IntType(LANES))

    return types.uint64(values, types.intp), generate


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def write_sums(_: Any, out: Any, start: Any, eight: Any, addend: Any) -> Any:
    """`out[start : start + 8] = eight + addend` in one step, for contiguous uint32 arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.IntType(32), 8), ir.IntType(32)
        target = builder.gep(context.make_array(out)(context, builder, arguments[0]).data, [arguments[1]])
        source = context.make_array(eight)(context, builder, arguments[2]).data
        first = builder.insert_element(vector(None), arguments[3], index(0))
        repeated = builder.shuffle_vector(first, first, vector(None))
        sums = builder.add(builder.load(builder.bitcast(source, vector.as_pointer()), align=4), repeated)
        builder.store(sums, builder.bitcast(target, vector.as_pointer()), align=4)

    return types.void(out, types.intp, eight, types.uint32), generate


@intrinsic
def prefetch(_: Any, values: Any, index: Any) -> Any:
    """Start loading `values[index]` into the cache. An index past the end does no harm."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(values)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), ir.IntType(8).as_pointer())
        flag = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(
            function, [address, flag(0), flag(3), flag(1)]
        )  # To read, into the nearest cache, as data.

    return types.void(values, types.intp), generate
