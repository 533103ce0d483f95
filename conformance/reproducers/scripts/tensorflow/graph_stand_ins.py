"""The stand-ins of a script that compiles, which act while the graph is traced."""

IMPORT = "from tensorflow.python.framework import op_def_library"
HOOK = "make=op_def_library._apply_op_helper"

WIDENING = '''\
def accumulate_in_float32(op, {hook}, **args):
    """As GPUs and TPUs do. The CPU's 16-bit sums would add an error that is not the bug's."""

    def wide(x):
        is_float = tf.is_tensor(x) and tf.as_dtype(x.dtype).is_floating
        return tf.cast(tf.convert_to_tensor(x), tf.float32) if is_float else x

    *node, outputs = make(op, **args)
    if op in {ops} and outputs[0].dtype == tf.{dtype}:
        outputs = make(op, **tf.nest.map_structure(wide, {{**args, "name": None}}))[-1]
        outputs = [tf.cast(y, tf.{dtype}) for y in outputs]
    return (*node, outputs)


op_def_library._apply_op_helper = accumulate_in_float32'''

SHARED_NOISE = '''\
def draw_in_float32(op, {hook}, **args):
    """One seed gives other noise in each dtype, which would add an error that is not the bug's."""
    if op not in {ops}:
        return make(op, **args)
    *node, (noise,) = make(op, **{{**args, "dtype": tf.float32}})
    if "Uniform" in op:
        noise = (tf.floor(noise * 64) + 0.5) / 64  # clear of thresholds, such as a dropout rate
    return (*node, [tf.cast(tf.cast(noise, tf.{dtype}), args["dtype"])])


op_def_library._apply_op_helper = draw_in_float32'''

WATCHING = '''\
def note_op(op, {hook}, **args):
    """The CPU runs {op} on {dtype}, but no accelerator has that kernel."""
    made = make(op, **args)
    dtypes = [x.dtype for x in (*made[2].inputs, *made[2].outputs)]
    if op == "{op}" and tf.{dtype} in dtypes:
        seen.append([op, *(x.name for x in dtypes)])
    return made


seen = []
op_def_library._apply_op_helper = note_op'''
