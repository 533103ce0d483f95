"""Targets that `conformance scan spektral` found.

They cover 45 of 45 layer classes (100%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from spektral.layers import (
    AGNNConv,
    APPNPConv,
    ARMAConv,
    AsymCheegerCutPool,
    CensNetConv,
    ChebConv,
    CrystalConv,
    DMoNPool,
    DiffPool,
    DiffusionConv,
    Disjoint2Batch,
    ECCConv,
    EdgeConv,
    GATConv,
    GCNConv,
    GCSConv,
    GINConv,
    GINConvBatch,
    GTVConv,
    GatedGraphConv,
    GeneralConv,
    GlobalAttentionPool,
    GlobalAttnSumPool,
    GlobalAvgPool,
    GlobalMaxPool,
    GlobalSumPool,
    GraphMasking,
    GraphSageConv,
    InnerProduct,
    JustBalancePool,
    LaPool,
    MessagePassing,
    MinCutPool,
    MinkowskiProduct,
    SAGPool,
    SRCPool,
    SortPool,
    SparseDropout,
    TAGConv,
    TopKPool,
    XENetConv,
    XENetConvBatch,
)
from spektral.models import GCN, GeneralGNN
from spektral.models.general_gnn import MLP

import keras_conformance as conformance
from keras_conformance import Target, floats, free, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
batch_4_to_512 = free("batch", 4, up_to=512, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)


def as_sparse(x):
    return tf.sparse.from_dense(x)


def ring(*shape, count=1, weight=1.0):
    """The adjacency matrix of nodes in `count` rings."""
    following = np.kron(np.eye(count), np.roll(np.eye(shape[-1] // count), 1, axis=1))
    return np.broadcast_to(weight * (following + following.T), shape)


def call_AGNNConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def as_column(x):
    return x[..., None]


def call_APPNPConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_APPNPConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_ARMAConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_ARMAConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_AsymCheegerCutPool_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_CensNetConv_sparse(layer, inputs):
    return layer(
        [inputs[0], [as_sparse(inputs[1][0]), as_sparse(inputs[1][1]), inputs[1][2]], inputs[2]],
    )


def call_ChebConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_ChebConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_CrystalConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


def call_DMoNPool_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_DiffPool_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_DiffusionConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def two_segments(rows):
    """Ids that put the first half of the rows in one group, and the rest in another."""
    return np.arange(rows, dtype="int32") * 2 // rows


def call_Disjoint2Batch(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


def call_ECCConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1], mask[2]])


def call_ECCConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


def call_EdgeConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GATConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_GATConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GCN_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GCNConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_GCNConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GCSConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_GCSConv_sparse(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GINConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GTVConv_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_GatedGraphConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GeneralConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GeneralGNN(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_GraphSageConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_JustBalancePool_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_LaPool(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_LaPool_return_selection(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_MessagePassing(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_MessagePassing_example(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_MinCutPool_mask(layer, inputs, mask):
    return layer(inputs, mask=[as_column(mask[0]), mask[1]])


def call_SAGPool(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_SAGPool_return_selection(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_SAGPool_return_score(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_SRCPool(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


def call_SRCPool_return_selection(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


def call_SparseDropout(layer, inputs, training=None):
    return layer(as_sparse(inputs), training=training)


def call_TAGConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_TopKPool(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_TopKPool_return_selection(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_TopKPool_return_score(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1])])


def call_XENetConv(layer, inputs):
    return layer([inputs[0], as_sparse(inputs[1]), inputs[2]])


TARGETS = [
    Target("AGNNConv[spektral]", AGNNConv, [[floats(6, 16), ring(6, 6)]], call=call_AGNNConv),
    Target("APPNPConv[spektral]", partial(APPNPConv, channels=16), [[floats(6, 16), ring(6, 6, weight=0.5)]]),
    Target(
        "APPNPConv(mask)[spektral]",
        partial(APPNPConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_APPNPConv_mask,
    ),
    Target(
        "APPNPConv(sparse)[spektral]",
        partial(APPNPConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        call=call_APPNPConv_sparse,
    ),
    Target(
        "APPNPConv(batched)[spektral]",
        partial(APPNPConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target("ARMAConv[spektral]", partial(ARMAConv, channels=16), [[floats(6, 16), ring(6, 6, weight=0.5)]]),
    Target(
        "ARMAConv(mask)[spektral]",
        partial(ARMAConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_ARMAConv_mask,
    ),
    Target(
        "ARMAConv(sparse)[spektral]",
        partial(ARMAConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        call=call_ARMAConv_sparse,
    ),
    Target(
        "ARMAConv(batched)[spektral]",
        partial(ARMAConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target(
        "AsymCheegerCutPool[spektral]",
        partial(AsymCheegerCutPool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target(
        "AsymCheegerCutPool(mask)[spektral]",
        partial(AsymCheegerCutPool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_AsymCheegerCutPool_mask,
    ),
    Target(
        "AsymCheegerCutPool(return_selection)[spektral]",
        partial(AsymCheegerCutPool, k=2, return_selection=True),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target(
        "CensNetConv[spektral]",
        partial(CensNetConv, node_channels=16, edge_channels=16),
        [[floats(6, 16), [ring(6, 6, weight=0.5), ring(12, 12, weight=0.5), floats(6, 12)], floats(12, 16)]],
    ),
    Target(
        "CensNetConv(mask)[spektral]",
        partial(CensNetConv, node_channels=16, edge_channels=16),
        [[floats(6, 16), [ring(6, 6, weight=0.5), ring(12, 12, weight=0.5), floats(6, 12)], floats(12, 16)]],
        kwargs={"mask": mask(6, dtype="compute")},
    ),
    Target(
        "CensNetConv(sparse)[spektral]",
        partial(CensNetConv, node_channels=16, edge_channels=16),
        [[floats(6, 16), [ring(6, 6, weight=0.5), ring(12, 12, weight=0.5), floats(6, 12)], floats(12, 16)]],
        call=call_CensNetConv_sparse,
    ),
    Target(
        "CensNetConv(batched)[spektral]",
        partial(CensNetConv, node_channels=16, edge_channels=16),
        [[floats(4, 6, 16), [ring(4, 6, 6, weight=0.5), ring(4, 12, 12, weight=0.5), floats(4, 6, 12)], floats(4, 12, 16)]],
    ),
    # CensNetConv: `mask` is not exercised: It makes no difference to the output.
    Target("ChebConv[spektral]", partial(ChebConv, channels=16), [[floats(6, 16), ring(6, 6)]]),
    Target(
        "ChebConv(mask)[spektral]",
        partial(ChebConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_ChebConv_mask,
    ),
    Target(
        "ChebConv(sparse)[spektral]",
        partial(ChebConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_ChebConv_sparse,
    ),
    Target(
        "ChebConv(batched)[spektral]",
        partial(ChebConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target(
        "CrystalConv[spektral]",
        CrystalConv,
        [[floats(6, 16), ring(6, 6), floats(12, 16)]],
        call=call_CrystalConv,
    ),
    Target("DMoNPool[spektral]", partial(DMoNPool, k=2), [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]]),
    Target(
        "DMoNPool(mask)[spektral]",
        partial(DMoNPool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_DMoNPool_mask,
    ),
    Target(
        "DMoNPool(return_selection)[spektral]",
        partial(DMoNPool, k=2, return_selection=True),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target("DiffPool[spektral]", partial(DiffPool, k=2), [[floats(4, 6, 16), ring(4, 6, 6)]]),
    Target(
        "DiffPool(mask)[spektral]",
        partial(DiffPool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_DiffPool_mask,
    ),
    Target(
        "DiffPool(return_selection)[spektral]",
        partial(DiffPool, k=2, return_selection=True),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target(
        "DiffusionConv[spektral]",
        partial(DiffusionConv, channels=16),
        [[floats(6, 16, std=0.1), ring(6, 6, weight=0.5)]],
    ),
    Target(
        "DiffusionConv(mask)[spektral]",
        partial(DiffusionConv, channels=16),
        [[floats(6, 16, std=0.1), ring(6, 6, weight=0.5)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_DiffusionConv_mask,
    ),
    Target(
        "DiffusionConv(batched)[spektral]",
        partial(DiffusionConv, channels=16),
        [[floats(4, 6, 16, std=0.1), ring(4, 6, 6, weight=0.5)]],
    ),
    Target(
        "Disjoint2Batch[spektral]",
        Disjoint2Batch,
        [[floats(6, 16), ring(6, 6, count=2), two_segments(6)]],
        call=call_Disjoint2Batch,
    ),
    Target("ECCConv[spektral]", partial(ECCConv, channels=16), [[floats(6, 16), ring(6, 6), floats(12, 16)]]),
    Target(
        "ECCConv(mask)[spektral]",
        partial(ECCConv, channels=16),
        [[floats(6, 16), ring(6, 6), floats(12, 16)]],
        kwargs={"mask": [mask(6, dtype="compute"), None, None]},
        call=call_ECCConv_mask,
    ),
    Target(
        "ECCConv(sparse)[spektral]",
        partial(ECCConv, channels=16),
        [[floats(6, 16), ring(6, 6), floats(12, 16)]],
        call=call_ECCConv_sparse,
    ),
    Target(
        "EdgeConv[spektral]",
        partial(EdgeConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_EdgeConv,
    ),
    Target("GATConv[spektral]", partial(GATConv, channels=16), [[floats(6, 16), ring(6, 6)]]),
    Target(
        "GATConv(mask)[spektral]",
        partial(GATConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_GATConv_mask,
    ),
    Target(
        "GATConv(return_attn_coef)[spektral]",
        partial(GATConv, channels=16, return_attn_coef=True),
        [[floats(6, 16), ring(6, 6)]],
    ),
    Target(
        "GATConv(sparse)[spektral]",
        partial(GATConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GATConv_sparse,
    ),
    Target("GATConv(batched)[spektral]", partial(GATConv, channels=16), [[floats(4, 6, 16), ring(4, 6, 6)]]),
    Target("GCN[spektral]", partial(GCN, n_labels=2), [[floats(6, 16), ring(6, 6)]]),
    Target("GCN(use_bias)[spektral]", partial(GCN, n_labels=2, use_bias=True), [[floats(6, 16), ring(6, 6)]]),
    Target(
        "GCN(sparse)[spektral]",
        partial(GCN, n_labels=2),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GCN_sparse,
    ),
    Target("GCN(batched)[spektral]", partial(GCN, n_labels=2), [[floats(4, 6, 16), ring(4, 6, 6)]]),
    Target("GCNConv[spektral]", partial(GCNConv, channels=16), [[floats(6, 16), ring(6, 6, weight=0.5)]]),
    Target(
        "GCNConv(mask)[spektral]",
        partial(GCNConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_GCNConv_mask,
    ),
    Target(
        "GCNConv(example)[spektral]",
        partial(GCNConv, channels=16, activation="relu", use_bias=False),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
    ),
    Target(
        "GCNConv(sparse)[spektral]",
        partial(GCNConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        call=call_GCNConv_sparse,
    ),
    Target(
        "GCNConv(batched)[spektral]",
        partial(GCNConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target("GCSConv[spektral]", partial(GCSConv, channels=16), [[floats(6, 16), ring(6, 6, weight=0.5)]]),
    Target(
        "GCSConv(mask)[spektral]",
        partial(GCSConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        kwargs={"mask": [mask(6, dtype="compute"), None]},
        call=call_GCSConv_mask,
    ),
    Target(
        "GCSConv(sparse)[spektral]",
        partial(GCSConv, channels=16),
        [[floats(6, 16), ring(6, 6, weight=0.5)]],
        call=call_GCSConv_sparse,
    ),
    Target(
        "GCSConv(batched)[spektral]",
        partial(GCSConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target(
        "GINConv[spektral]",
        partial(GINConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GINConv,
    ),
    Target("GINConvBatch[spektral]", partial(GINConvBatch, channels=16), [[floats(6, 16), ring(6, 6)]]),
    Target("GTVConv[spektral]", partial(GTVConv, channels=16), [[floats(4, 6, 16), ring(4, 6, 6)]]),
    Target(
        "GTVConv(mask)[spektral]",
        partial(GTVConv, channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_GTVConv_mask,
    ),
    Target(
        "GatedGraphConv[spektral]",
        partial(GatedGraphConv, channels=16, n_layers=2),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GatedGraphConv,
    ),
    Target("GeneralConv[spektral]", GeneralConv, [[floats(6, 16), ring(6, 6)]], call=call_GeneralConv),
    Target(
        "GeneralGNN[spektral]",
        partial(GeneralGNN, output=2),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GeneralGNN,
    ),
    Target(
        "GlobalAttentionPool[spektral]",
        partial(GlobalAttentionPool, channels=16),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("GlobalAttnSumPool[spektral]", GlobalAttnSumPool, [floats(4, length_6_to_1024, 16)]),
    Target("GlobalAvgPool[spektral]", GlobalAvgPool, [floats(4, length_6_to_1024, 16)]),
    Target("GlobalMaxPool[spektral]", GlobalMaxPool, [floats(4, length_6_to_1024, 16)]),
    Target("GlobalSumPool[spektral]", GlobalSumPool, [floats(4, length_6_to_1024, 16)]),
    Target("GraphMasking[spektral]", GraphMasking, [floats(4, length_6_to_1024, 16)]),
    Target(
        "GraphSageConv[spektral]",
        partial(GraphSageConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_GraphSageConv,
    ),
    Target("InnerProduct[spektral]", InnerProduct, [floats(batch_4_to_1024, 16)]),
    Target(
        "InnerProduct(trainable_kernel)[spektral]",
        partial(InnerProduct, trainable_kernel=True),
        [floats(batch_4_to_1024, 16)],
    ),
    Target("JustBalancePool[spektral]", partial(JustBalancePool, k=2), [[floats(4, 6, 16), ring(4, 6, 6)]]),
    Target(
        "JustBalancePool(mask)[spektral]",
        partial(JustBalancePool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_JustBalancePool_mask,
    ),
    Target(
        "JustBalancePool(normalized_loss)[spektral]",
        partial(JustBalancePool, k=2, normalized_loss=True),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target(
        "JustBalancePool(return_selection)[spektral]",
        partial(JustBalancePool, k=2, return_selection=True),
        [[floats(4, 6, 16), ring(4, 6, 6)]],
    ),
    Target("LaPool[spektral]", LaPool, [[floats(6, 16), ring(6, 6)]], call=call_LaPool),
    Target(
        "LaPool(return_selection)[spektral]",
        partial(LaPool, return_selection=True),
        [[floats(6, 16), ring(6, 6)]],
        call=call_LaPool_return_selection,
    ),
    Target("MLP[spektral]", partial(MLP, output=256), [floats(batch_4_to_512, 6, 16)]),
    Target(
        "MLP(example)[spektral]",
        partial(MLP, output=256, final_activation="prelu"),
        [floats(batch_4_to_512, 6, 16)],
    ),
    Target(
        "MessagePassing[spektral]",
        MessagePassing,
        [[floats(6, 16), ring(6, 6)]],
        call=call_MessagePassing,
    ),
    Target(
        "MessagePassing(example)[spektral]",
        partial(MessagePassing, aggregate="mean"),
        [[floats(6, 16), ring(6, 6)]],
        call=call_MessagePassing_example,
    ),
    Target("MinCutPool[spektral]", partial(MinCutPool, k=2), [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]]),
    Target(
        "MinCutPool(mask)[spektral]",
        partial(MinCutPool, k=2),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
        kwargs={"mask": [mask(4, 6, dtype="compute"), None]},
        call=call_MinCutPool_mask,
    ),
    Target(
        "MinCutPool(return_selection)[spektral]",
        partial(MinCutPool, k=2, return_selection=True),
        [[floats(4, 6, 16), ring(4, 6, 6, weight=0.5)]],
    ),
    Target("MinkowskiProduct[spektral]", MinkowskiProduct, [floats(batch_4_to_1024, 16)]),
    Target(
        "SAGPool[spektral]",
        partial(SAGPool, ratio=0.5),
        [[floats(6, 16), ring(6, 6)]],
        call=call_SAGPool,
    ),
    Target(
        "SAGPool(return_selection)[spektral]",
        partial(SAGPool, ratio=0.5, return_selection=True),
        [[floats(6, 16), ring(6, 6)]],
        call=call_SAGPool_return_selection,
    ),
    Target(
        "SAGPool(return_score)[spektral]",
        partial(SAGPool, ratio=0.5, return_score=True),
        [[floats(6, 16), ring(6, 6)]],
        call=call_SAGPool_return_score,
    ),
    Target(
        "SRCPool[spektral]",
        SRCPool,
        [[floats(6, 16), ring(6, 6, count=2), two_segments(6)]],
        call=call_SRCPool,
    ),
    Target(
        "SRCPool(return_selection)[spektral]",
        partial(SRCPool, return_selection=True),
        [[floats(6, 16), ring(6, 6, count=2), two_segments(6)]],
        call=call_SRCPool_return_selection,
    ),
    Target("SortPool[spektral]", partial(SortPool, k=2), [floats(4, length_6_to_1024, 16)]),
    Target(
        "SparseDropout[spektral]",
        partial(SparseDropout, rate=0.2),
        [floats(4, length_6_to_1024, 16)],
        call=call_SparseDropout,
    ),
    Target(
        "TAGConv[spektral]",
        partial(TAGConv, channels=16),
        [[floats(6, 16), ring(6, 6)]],
        call=call_TAGConv,
    ),
    Target(
        "TopKPool[spektral]",
        partial(TopKPool, ratio=0.5),
        [[floats(6, 16), ring(6, 6)]],
        call=call_TopKPool,
    ),
    Target(
        "TopKPool(return_selection)[spektral]",
        partial(TopKPool, ratio=0.5, return_selection=True),
        [[floats(6, 16), ring(6, 6)]],
        call=call_TopKPool_return_selection,
    ),
    Target(
        "TopKPool(return_score)[spektral]",
        partial(TopKPool, ratio=0.5, return_score=True),
        [[floats(6, 16), ring(6, 6)]],
        call=call_TopKPool_return_score,
    ),
    Target(
        "XENetConv[spektral]",
        partial(XENetConv, stack_channels=16, node_channels=16, edge_channels=16),
        [[floats(6, 16), ring(6, 6), floats(12, 16)]],
        call=call_XENetConv,
    ),
    Target(
        "XENetConvBatch[spektral]",
        partial(XENetConvBatch, stack_channels=16, node_channels=16, edge_channels=16),
        [[floats(4, 6, 16), ring(4, 6, 6), floats(4, 6, 6, 16)]],
    ),
]

# Abstract: Conv: Its `call` only raises NotImplementedError.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AGNNConv": "spektral.layers.AGNNConv",
    "APPNPConv": "spektral.layers.APPNPConv",
    "ARMAConv": "spektral.layers.ARMAConv",
    "AsymCheegerCutPool": "spektral.layers.AsymCheegerCutPool",
    "CensNetConv": "spektral.layers.CensNetConv",
    "ChebConv": "spektral.layers.ChebConv",
    "CrystalConv": "spektral.layers.CrystalConv",
    "DMoNPool": "spektral.layers.DMoNPool",
    "DiffPool": "spektral.layers.DiffPool",
    "DiffusionConv": "spektral.layers.DiffusionConv",
    "Disjoint2Batch": "spektral.layers.Disjoint2Batch",
    "ECCConv": "spektral.layers.ECCConv",
    "EdgeConv": "spektral.layers.EdgeConv",
    "GATConv": "spektral.layers.GATConv",
    "GCN": "spektral.models.GCN",
    "GCNConv": "spektral.layers.GCNConv",
    "GCSConv": "spektral.layers.GCSConv",
    "GINConv": "spektral.layers.GINConv",
    "GINConvBatch": "spektral.layers.GINConvBatch",
    "GTVConv": "spektral.layers.GTVConv",
    "GatedGraphConv": "spektral.layers.GatedGraphConv",
    "GeneralConv": "spektral.layers.GeneralConv",
    "GeneralGNN": "spektral.models.GeneralGNN",
    "GlobalAttentionPool": "spektral.layers.GlobalAttentionPool",
    "GlobalAttnSumPool": "spektral.layers.GlobalAttnSumPool",
    "GlobalAvgPool": "spektral.layers.GlobalAvgPool",
    "GlobalMaxPool": "spektral.layers.GlobalMaxPool",
    "GlobalSumPool": "spektral.layers.GlobalSumPool",
    "GraphMasking": "spektral.layers.GraphMasking",
    "GraphSageConv": "spektral.layers.GraphSageConv",
    "InnerProduct": "spektral.layers.InnerProduct",
    "JustBalancePool": "spektral.layers.JustBalancePool",
    "LaPool": "spektral.layers.LaPool",
    "MLP": "spektral.models.general_gnn.MLP",
    "MessagePassing": "spektral.layers.MessagePassing",
    "MinCutPool": "spektral.layers.MinCutPool",
    "MinkowskiProduct": "spektral.layers.MinkowskiProduct",
    "SAGPool": "spektral.layers.SAGPool",
    "SRCPool": "spektral.layers.SRCPool",
    "SortPool": "spektral.layers.SortPool",
    "SparseDropout": "spektral.layers.SparseDropout",
    "TAGConv": "spektral.layers.TAGConv",
    "TopKPool": "spektral.layers.TopKPool",
    "XENetConv": "spektral.layers.XENetConv",
    "XENetConvBatch": "spektral.layers.XENetConvBatch",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 7e8777dfee0601d2
