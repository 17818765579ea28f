"""Every use of llvmlite beyond its documented API, so that an upgrade breaks one file.

`pyproject.toml` bounds llvmlite to the releases that this has been tested with.
"""

from llvmlite import ir


def keep_rolled(branch: ir.Instruction) -> None:
    """Forbid LLVM to unroll the loop that `branch` closes."""
    module = branch.parent.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    # A loop's metadata must begin with itself, which `add_metadata` cannot express.
    node = ir.MDValue(module, [hint], name=str(len(module.metadata)))
    node.operands = (node, hint)
    branch.set_metadata("llvm.loop", node)


def type_suffix(llvm_type: ir.Type) -> str:
    """Spell a type as the names of LLVM's intrinsics do."""
    if isinstance(llvm_type, ir.VectorType):
        return f"v{llvm_type.count}{llvm_type.element.intrinsic_name}"
    return llvm_type.intrinsic_name


class BFloatType(ir.Type):
    """LLVM's `bfloat`, for which llvmlite has no class."""

    def _to_string(self) -> str:
        return "bfloat"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, BFloatType)

    def __hash__(self) -> int:
        return hash(BFloatType)
