"""Targets that `conformance scan tcn` found.

They cover 1 of 1 layer classes (100%) and 0 of 1 losses, metrics and optimizers (0%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

from tcn import TCN

import keras_conformance as conformance
from keras_conformance import Target, floats, free

length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)


TARGETS = [
    Target("TCN[tcn]", TCN, [floats(4, length_6_to_1024, 16)]),
    Target("TCN(dropout_rate)[tcn]", partial(TCN, dropout_rate=0.2), [floats(4, length_6_to_1024, 16)]),
    Target("TCN(nb_stacks=2)[tcn]", partial(TCN, nb_stacks=2), [floats(4, length_6_to_1024, 16)]),
    Target("TCN(go_backwards)[tcn]", partial(TCN, go_backwards=True), [floats(4, length_6_to_1024, 16)]),
    Target(
        "TCN(example)[tcn]",
        partial(TCN, use_skip_connections=False, return_sequences=True),
        [floats(4, length_6_to_1024, 16)],
    ),
]

# Not covered: compiled_tcn(num_feat=2, num_classes=5, nb_filters=16, kernel_size=3, dilations=[1,
#     1], nb_stacks=2, max_len=128)(labels("values"), floats(256, 5)): It raises ValueError while
#     building: Argument(s) not recognized: {'lr': 0.002}. None of 84 guesses suited it.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tcn import compiled_tcn
# from keras_conformance import Target, floats, labels
# TARGETS += [Target(
#     "compiled_tcn",
#     partial(compiled_tcn, num_feat=2, num_classes=5, nb_filters=16, kernel_size=3, dilations=[1, 1], nb_stacks=2, max_len=128),
#     [labels("values"), floats(256, 5)],
#     kind="metric",
# )]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "TCN": "tcn.TCN",
    "compiled_tcn": "tcn.compiled_tcn",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 47f841372763d935
