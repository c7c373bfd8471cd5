"""Counting references to a kernel's temporary arrays inline.

numba calls a function with an atomic instruction for each count, also for arrays that it does not
own. That is a third of a small round's time. A kernel holds the interpreter's lock throughout, so
plain arithmetic is safe, and LLVM can then remove most of it.
"""

from llvmlite import ir
from numba.core import cgutils

_FREE = "NRT_MemInfo_call_dtor"


def count_inline(module: ir.Module) -> None:
    """Give a module its own definitions of the two counting functions that it declares."""
    for name, change in (("NRT_incref", 1), ("NRT_decref", -1)):
        if (function := module.globals.get(name)) is None or not function.is_declaration:
            continue
        function.linkage = "internal"
        function.attributes.add("alwaysinline")
        builder, (owner,) = ir.IRBuilder(function.append_basic_block()), function.args
        with builder.if_then(cgutils.is_not_null(builder, owner)):
            place = builder.bitcast(owner, cgutils.intp_t.as_pointer())  # The count comes first.
            count = builder.add(builder.load(place), cgutils.intp_t(change))
            builder.store(count, place)
            if change < 0:
                with builder.if_then(cgutils.is_null(builder, count)):
                    free = cgutils.get_or_insert_function(module, function.ftype, _FREE)
                    builder.call(free, [owner])
        builder.ret_void()
