"""The stable cause codes, each with its usual fix."""

from __future__ import annotations

DTYPE_MISMATCH = "dtype-mismatch"
CONSTANT_OVERFLOW = "constant-overflow"
EPSILON_UNDERFLOW = "epsilon-underflow"
VALUE_OVERFLOW = "value-overflow"
VALUE_UNDERFLOW = "value-underflow"
LOST_PRECISION = "lost-precision"
LOST_GRADIENT = "lost-gradient"
WEIGHTS_16BIT = "16-bit-weights"
IGNORED_POLICY = "ignored-policy"
MISSING_LOSS_SCALING = "missing-loss-scaling"
SKIPPED_STEP = "skipped-step"
OTHER_PATH = "other-path"
MISSING_KERNEL = "missing-kernel"
UNSUPPORTED_DTYPE = "unsupported-dtype"
DOES_NOT_COMPILE = "does-not-compile"
LITTLE_GAIN = "little-gain"
INPUT_CONTRACT = "input-contract"
DECLARED_TOLERANCE = "declared-tolerance"
PROCESS_CRASH = "process-crash"
TIMEOUT = "timeout"
OUT_OF_MEMORY = "out-of-memory"
DISK_FULL = "disk-full"
BROKEN_IN_FLOAT32 = "broken-in-float32"
STATE_BETWEEN_BUILDS = "state-between-builds"
BAD_DECLARATION = "bad-declaration"
OTHER_KERAS = "other-keras"
HARNESS_ERROR = "harness-error"
UNKNOWN = "unknown"

USUAL_FIX = {
    DTYPE_MISMATCH: "Cast the odd operand to the dtype of the tensor that it meets.",
    CONSTANT_OVERFLOW: "Take the constant from the tensor's dtype, or do this step in float32.",
    EPSILON_UNDERFLOW: "Use an epsilon that the dtype can hold, or do this step in float32.",
    VALUE_OVERFLOW: "Cast to float32 before this step, and return totals in float32.",
    VALUE_UNDERFLOW: "Do this step in float32, or work with logarithms.",
    LOST_PRECISION: "Keep this sum, difference or position in float32, and cast the result.",
    LOST_GRADIENT: "Keep the 16-bit code path differentiable, as the float32 one is.",
    WEIGHTS_16BIT: "Create variables in float32, and compute their updates from float32 values.",
    IGNORED_POLICY: "Accept `dtype=`, and give sublayers `dtype=self.dtype_policy`.",
    MISSING_LOSS_SCALING: "Scale the loss through the optimizer, and unscale the gradients once.",
    SKIPPED_STEP: "Change state only with an update, and do not take `iterations` for their count.",
    OTHER_PATH: "Update in the methods that Keras calls for each variable, and in its dtype.",
    MISSING_KERNEL: "Give the op one dtype that it has a kernel for, and cast its result.",
    UNSUPPORTED_DTYPE: "Accept 16-bit floats here, or cast to float32 before this call.",
    DOES_NOT_COMPILE: "Keep one dtype through a loop or a branch, or run this op in float32.",
    LITTLE_GAIN: "Let the layers that are named compute in 16 bits, or train in float32.",
    INPUT_CONTRACT: "Cast the inputs as the contract says.",
    DECLARED_TOLERANCE: "Make sure that the declared error is acceptable for your use.",
    PROCESS_CRASH: "Run the case alone, without workers, to see where the process dies.",
    TIMEOUT: "Look for a loop that never ends, or raise `--timeout`.",
    OUT_OF_MEMORY: "Declare smaller inputs, or raise the memory limit.",
    DISK_FULL: "Make room, or set TMPDIR to a directory that has some.",
    BROKEN_IN_FLOAT32: "Make it work in float32 first; precision is not the cause.",
    STATE_BETWEEN_BUILDS: "Keep caches and counters on the instance, or key a cache by the dtype.",
    BAD_DECLARATION: "Correct the target's declaration as the message says.",
    OTHER_KERAS: "Leave one Keras in the environment; `conformance doctor` says how.",
    HARNESS_ERROR: "Report this to keras-conformance, with the message and the declaration.",
    UNKNOWN: "Run the reproducer, and compare the two policies from the reported line on.",
}
