"""What each op accumulates in, by framework and device. Accelerator arithmetic follows this table.

Where GPUs differ, the worst one counts. Each row was read from the source file that it names, or
from the programs that XLA compiles for each GPU. None was measured on a GPU.
"""

from __future__ import annotations

import functools
from typing import NamedTuple

from conformance.core.gpus import GPUS
from conformance.numerics.formats import SIXTEEN_BIT

WIDE = "float32"  # and the result is rounded once
# In 16 bits, but each term is rounded only a few times. The error is so near to that of `WIDE`
# that either stands in for the other.
TREE = "tree"
NARROW = "16 bits"  # every step rounds, and the errors add up
_BEST_FIRST = (WIDE, TREE, NARROW)
BROAD_ROWS = "rows of more than 32 entries"
SEVERAL_AXES = "several axes"


class Row(NamedTuple):
    names: str  # of ops, with spaces between them
    float16: str  # on a GPU
    bfloat16: str
    cpu: str
    source: str
    widen_bfloat16: tuple[str, ...] = ()  # the GPUs that accumulate it in float32 instead
    when: str = ""  # the row is only for such operands, and another has the rest

    @property
    def ops(self) -> list[str]:
        return self.names.split()

    def on(self, gpu: str, dtype: str) -> str:
        if dtype == "float16":
            return self.float16
        return WIDE if gpu in self.widen_bfloat16 else self.bfloat16

    def worst(self, dtype: str) -> str:
        return max((self.on(gpu, dtype) for gpu in GPUS), key=_BEST_FIRST.index)


# XLA does bfloat16 arithmetic in float32 on GPUs that have no instructions for it.
_BEFORE_HOPPER = ("t4", "a100")

# fmt: off
TABLE = {
    # The GPU's own kernels, mostly under tensorflow/core/kernels/. For XLA, TensorFlow asks for
    # float32 on every device (tf2xla/xla_helpers.cc), so that mode needs no row.
    "tensorflow": (
        Row("MatMul BatchMatMul BatchMatMulV2 BatchMatMulV3 SparseMatMul Einsum",
            WIDE, WIDE, NARROW, "cuBLAS, as util/matmul_autotune.cc sets it up"),
        Row("Conv2D Conv2DBackpropInput Conv2DBackpropFilter "
            "Conv3D Conv3DBackpropInputV2 Conv3DBackpropFilterV2 "
            "AvgPool AvgPoolGrad AvgPool3D AvgPool3DGrad",
            WIDE, WIDE, NARROW, "cuDNN, taken to be as accurate as XLA"),
        Row("DepthwiseConv2dNative DepthwiseConv2dNativeBackpropInput "
            "DepthwiseConv2dNativeBackpropFilter",
            WIDE, WIDE, NARROW, "depthwise_conv_op_gpu.h"),
        Row("BiasAddGrad", WIDE, WIDE, NARROW, "bias_op_gpu.cu.cc"),
        Row("Softmax LogSoftmax", WIDE, WIDE, NARROW, "softmax_op_gpu.cu.cc"),
        Row("Mean", WIDE, WIDE, NARROW, "reduction_gpu_kernels.cu.h"),
        Row("Sum", TREE, WIDE, NARROW, "reduction_gpu_kernels.cu.h"),
        # Its squares are rounded to 16 bits before they are added.
        Row("L2Loss", TREE, TREE, NARROW, "l2loss_op_gpu.cu.cc"),
        Row("Cumsum CumulativeLogsumexp", TREE, TREE, NARROW, "scan_ops_gpu.h"),
        # Every rounding reaches a product in full, so a tree does not help.
        Row("Prod", NARROW, NARROW, NARROW, "reduction_gpu_kernels.cu.h"),
        Row("Cumprod", NARROW, NARROW, NARROW, "scan_ops_gpu.h"),
        Row("EuclideanNorm", NARROW, NARROW, NARROW, "reduction_gpu_kernels.cu.h"),
        Row("SoftmaxCrossEntropyWithLogits", NARROW, NARROW, NARROW, "xent_op.h"),
        Row("SparseSoftmaxCrossEntropyWithLogits", NARROW, NARROW, NARROW, "sparse_xent_op.h"),
        Row("UnsortedSegmentSum SegmentSum SegmentMean",
            NARROW, NARROW, NARROW, "segment_reduction_ops_gpu.cu.h"),
        Row("ScatterNd AddN", NARROW, NARROW, NARROW, "taken to be as accurate as XLA"),
        # These take exp(x) - 1, except in the generated kernels for float16, which use expm1.
        Row("Elu Selu", WIDE, NARROW, NARROW,
            "relu_op_functor.h; for float16, legalize_tf_patterns.td and lower_tf.td"),
    ),
    # The programs that XLA compiles, which xla/service/gpu/gpu_float_support.cc explains.
    "jax": (
        Row("dot_general conv_general_dilated", WIDE, WIDE, WIDE, "cuBLAS, Triton and cuDNN"),
        Row("reduce_sum cumsum cumlogsumexp",
            TREE, TREE, TREE, "the compiled program", _BEFORE_HOPPER),
        # As in a bias's gradient. A CPU adds 32 entries of each axis in a row, so 32,768 for three.
        Row("reduce_sum",
            TREE, TREE, NARROW, "the compiled program", _BEFORE_HOPPER, when=SEVERAL_AXES),
        Row("reduce_window_sum reduce_prod cumprod",
            NARROW, NARROW, NARROW, "the compiled program", _BEFORE_HOPPER),
        Row("scatter-add", NARROW, NARROW, NARROW, "the compiled program"),
    ),
    # CUDA's kernels, under aten/src/ATen/native/cuda/.
    "torch": (
        Row("mm convolution", WIDE, WIDE, WIDE, "cuBLAS and cuDNN"),
        Row("sum", WIDE, WIDE, WIDE, "ReduceSumProdKernel.cu"),
        Row("prod", WIDE, WIDE, NARROW, "ReduceSumProdKernel.cu"),
        Row("native_batch_norm_backward", WIDE, WIDE, WIDE, "Normalization.cuh"),
        Row("native_layer_norm_backward", WIDE, WIDE, NARROW, "layer_norm_kernel.cu"),
        Row("embedding_dense_backward", WIDE, WIDE, NARROW, "EmbeddingBackwardKernel.cu"),
        Row("index_put", WIDE, WIDE, NARROW, "Indexing.cu"),
        Row("index_put", NARROW, NARROW, NARROW, "Indexing.cu", when=BROAD_ROWS),
        Row("cumsum cumprod logcumsumexp", NARROW, NARROW, WIDE, "ScanUtils.cuh"),
    ),
}
# fmt: on


@functools.lru_cache(maxsize=None)
def widened(framework: str, *dtypes: str, when: str = "") -> frozenset[str]:
    """The ops that a CPU must run in float32, under each of these dtypes or else under both."""
    return frozenset(
        op
        for op, row in _rows(framework, when).items()
        if row.cpu == NARROW and NARROW not in map(row.worst, dtypes or SIXTEEN_BIT)
    )


@functools.lru_cache(maxsize=None)
def narrowed(framework: str) -> frozenset[str]:
    """The ops that a CPU runs more accurately than a GPU does."""
    return frozenset(
        op
        for op, row in _rows(framework).items()
        if row.cpu != NARROW and NARROW in map(row.worst, SIXTEEN_BIT)
    )


def describe(framework: str, op: str, dtype: str) -> str:
    """For a finding: on which GPUs the op rounds at every step, as it did on the CPU."""
    for row in TABLE[framework]:
        worst = row.worst(dtype)
        if op in row.ops and (worst == NARROW or worst == row.cpu == TREE):
            does = f"computes {op} in {dtype} at every step{row.when and ', for '}{row.when}"
            better = [gpu.title for name, gpu in GPUS.items() if row.on(name, dtype) == WIDE]
            worse = [gpu.title for gpu in GPUS.values() if gpu.title not in better]
            if not better:
                return f"A GPU {does}."
            return (
                f"This is the verdict for {' or '.join(worse)}, which {does}. "
                f"On {' or '.join(better)} it accumulates in float32."
            )
    return ""


def _rows(framework: str, when: str = "") -> dict[str, Row]:
    rows = sorted(TABLE[framework], key=lambda row: bool(row.when))
    return {op: row for row in rows if row.when in ("", when) for op in row.ops}
