"""The bytes of a model file: a graph and its card."""

import onnx

from geoinfer.models.card import CARD_KEY, ModelCard


def with_card(graph: onnx.ModelProto, card: ModelCard) -> bytes:
    # Exporters note stack traces, with the paths of the machine that ran them.
    body = graph.graph
    for part in (body, *body.node, *body.input, *body.output, *body.value_info, *body.initializer):
        del part.metadata_props[:]
        part.ClearField("doc_string")
    onnx.helper.set_model_props(graph, {CARD_KEY: card.model_dump_json()})
    return graph.SerializeToString()
