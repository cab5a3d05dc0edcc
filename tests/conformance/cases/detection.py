import numpy as np
from flatbuffers import flexbuffers

from tests.conformance.case import Case
from tests.conformance.graph import const, floats, op, quantized, tensor

ANCHORS = 60
OPTIONS = {
    "max_detections": 8,
    "max_classes_per_detection": 1,
    "num_classes": 11,
    "nms_score_threshold": 0.3,
    "nms_iou_threshold": 0.4,
    "y_scale": 10.0,
    "x_scale": 8.0,
    "h_scale": 5.0,
    "w_scale": 4.0,
}


def suppress(limit=10, overlap=0.3, threshold=0.2, sigma=None, count=40, boxes=None):
    inputs = [boxes or floats(count, 4), floats(count, low=0, high=1), limit, overlap, threshold]
    if sigma is None:
        return op("NON_MAX_SUPPRESSION_V4", *inputs, out=["int32", "int32"])
    return op("NON_MAX_SUPPRESSION_V5", *inputs, sigma, out=["int32", "float32", "int32"])


def detect(type="float32", classes=12, coordinates=4, anchors=ANCHORS, encoded=None, **options):
    if type == "float32":
        offsets = floats(1, ANCHORS, coordinates)
        scores = floats(1, ANCHORS, classes, low=0, high=1)
        priors = floats(anchors, 4, low=0.2, high=0.8)
    else:
        offsets = quantized(1, ANCHORS, coordinates, type=type, scale=0.02, zero_point=128)
        scores = quantized(1, ANCHORS, classes, type=type, scale=1 / 256)
        priors = quantized(anchors, 4, type=type, scale=1 / 256, low=50, high=200)
    return op(
        "TFLite_Detection_PostProcess",
        offsets,
        scores,
        const(priors),
        out=["float32"] * 4,
        custom_options=bytes(flexbuffers.Dumps(OPTIONS | options)) if encoded is None else encoded,
    )


NOTHING = [np.zeros(shape, "float32") for shape in ((1, 8, 4), (1, 8), (1, 8), (1,))]

CASES = [
    Case("nms_v4", suppress()),
    Case("nms_v4_few_selected", suppress(limit=30, threshold=0.7)),
    Case("nms_v4_limit_as_input", suppress(limit=tensor(5))),
    Case("nms_v4_no_boxes", suppress(limit=2, count=0), expected=[[0, 0], 0]),
    Case("nms_v5_hard", suppress(sigma=0.0)),
    Case("nms_v5_soft", suppress(limit=35, overlap=0.9, sigma=0.3)),
    Case("nms_negative_limit", suppress(limit=-1), error="which is negative"),
    Case("nms_negative_sigma", suppress(sigma=-1.0), error="sigma is -1"),
    Case("nms_too_few_boxes", suppress(boxes=floats(39, 4)), error="must have [40, 4]"),
    Case("nms_integer_threshold", suppress(threshold=1), error="input 4 is int32"),
    *(Case(f"ssd_{type}", detect(type), runs=2) for type in ("float32", "uint8")),
    *(
        Case(f"ssd_by_class_{type}", detect(type, use_regular_nms=True, detections_per_class=2))
        for type in ("float32", "uint8")
    ),
    Case("ssd_by_class_few_found", detect(use_regular_nms=True, nms_score_threshold=0.995)),
    Case("ssd_no_background", detect(classes=11)),
    Case("ssd_with_keypoints", detect(coordinates=10)),
    Case("ssd_several_classes_each", detect(max_classes_per_detection=3)),
    Case("ssd_nothing_found", detect(nms_score_threshold=2.0), expected=NOTHING),
    Case("ssd_wrong_classes", detect(classes=14), error="must have [1, 60, 12]"),
    Case("ssd_too_few_anchors", detect(anchors=59), error="must have [60, 4]"),
    Case("ssd_too_few_coordinates", detect(coordinates=3), error="must have [1, 60, 4]"),
    Case("ssd_negative_count", detect(max_detections=-1), error="max_detections is -1"),
    Case("ssd_text_option", detect(y_scale="ten"), error="y_scale is not a number"),
    Case("ssd_bad_overlap", detect(nms_iou_threshold=0.0), error="nms_iou_threshold is 0"),
    Case("ssd_too_many_detections", detect(max_detections=2**31 - 1), error="over the limit"),
    Case("ssd_no_options", detect(encoded=b""), error="max_classes_per_detection is 0"),
    Case(
        "ssd_cut_options",
        detect(encoded=bytes(flexbuffers.Dumps(OPTIONS))[-20:]),
        error="not a valid FlexBuffer map",
    ),
]
