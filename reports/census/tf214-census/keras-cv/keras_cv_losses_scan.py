"""Targets that `conformance scan keras_cv.losses` found.

They cover 7 of 8 losses, metrics and optimizers (87%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
from keras_cv.losses import (
    BinaryPenaltyReducedFocalCrossEntropy,
    CIoULoss,
    FocalLoss,
    GIoULoss,
    IoULoss,
    SimCLRLoss,
    SmoothL1Loss,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, labels


def boxes(seed):
    """Corners as shares of the image, near to those of any other seed."""
    corners = np.random.RandomState(0).uniform(0.1, 0.3, (64, 4)) + [0, 0, 0.5, 0.5]
    return np.float32(corners + np.random.RandomState(seed).normal(0, 0.03, (64, 4)))


TARGETS = [
    Target(
        "BinaryPenaltyReducedFocalCrossEntropy[keras_cv.losses]",
        BinaryPenaltyReducedFocalCrossEntropy,
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "BinaryPenaltyReducedFocalCrossEntropy(large_map)[keras_cv.losses]",
        BinaryPenaltyReducedFocalCrossEntropy,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "BinaryPenaltyReducedFocalCrossEntropy(from_logits)[keras_cv.losses]",
        partial(BinaryPenaltyReducedFocalCrossEntropy, from_logits=True),
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
    ),
    Target("CIoULoss[keras_cv.losses]", partial(CIoULoss, bounding_box_format="xyxy"), [boxes(1), boxes(2)]),
    Target(
        "FocalLoss[keras_cv.losses]",
        FocalLoss,
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "FocalLoss(large_map)[keras_cv.losses]",
        FocalLoss,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "FocalLoss(from_logits)[keras_cv.losses]",
        partial(FocalLoss, from_logits=True),
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
    ),
    Target(
        "FocalLoss(label_smoothing)[keras_cv.losses]",
        partial(FocalLoss, label_smoothing=0.1),
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        activation="sigmoid",
    ),
    Target("GIoULoss[keras_cv.losses]", partial(GIoULoss, bounding_box_format="xyxy"), [boxes(1), boxes(2)]),
    Target("IoULoss[keras_cv.losses]", partial(IoULoss, bounding_box_format="xyxy"), [boxes(1), boxes(2)]),
    Target("SimCLRLoss[keras_cv.losses]", partial(SimCLRLoss, temperature=0.5), [labels("values"), floats(256, 8)]),
    Target("SmoothL1Loss[keras_cv.losses]", SmoothL1Loss, [labels("values"), floats(256, 8)]),
]

# Not covered: CenterNetBoxLoss(num_heading_bins=2, anchor_size=2)(boxes(1), boxes(2)): It raises
#     ValueError in inference: Index out of range using input dim 1; input has only 1 dims for
#     '{{node loop_body/strided_slice}} = StridedSlice[Index=DT_INT32, T=DT_FLOAT, begin_mask=3,
#     ellipsis_mask=0, end_mask=1, new_axis_mask=0, shrink_axis_mask=0](loop_body/GatherV2,
#     loop_body/strided_slice/stack, . None of 90 guesses suited it.
# Complete this target, and remove the comment signs:
# from functools import partial
# import numpy as np
# from keras_cv.losses import CenterNetBoxLoss
# from keras_conformance import Target
# def boxes(seed):
#     """Corners as shares of the image, near to those of any other seed."""
#     corners = np.random.RandomState(0).uniform(0.1, 0.3, (64, 4)) + [0, 0, 0.5, 0.5]
#     return np.float32(corners + np.random.RandomState(seed).normal(0, 0.03, (64, 4)))
# TARGETS += [Target(
#     "CenterNetBoxLoss",
#     partial(CenterNetBoxLoss, num_heading_bins=2, anchor_size=2),
#     [boxes(1), boxes(2)],
# )]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "BinaryPenaltyReducedFocalCrossEntropy": "keras_cv.losses.BinaryPenaltyReducedFocalCrossEntropy",
    "CIoULoss": "keras_cv.losses.CIoULoss",
    "CenterNetBoxLoss": "keras_cv.losses.CenterNetBoxLoss",
    "FocalLoss": "keras_cv.losses.FocalLoss",
    "GIoULoss": "keras_cv.losses.GIoULoss",
    "IoULoss": "keras_cv.losses.IoULoss",
    "SimCLRLoss": "keras_cv.losses.SimCLRLoss",
    "SmoothL1Loss": "keras_cv.losses.SmoothL1Loss",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: e43e589e35dd69b0
